"""The corpora of `prepare --dataset`: where they are, their checksums, and their preprocessing."""

from nmt_nas.text.datasets import Dataset, Source
from nmt_nas.text.downloads import Download

_MULTI30K = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw"
_MULTI30K_MIRROR = (
    "https://raw.githubusercontent.com/neychev/small_DL_repo/master/datasets/Multi30k"
)
_STANFORD = "https://nlp.stanford.edu/projects/nmt/data/iwslt15.en-vi"
_IWSLT15_MIRROR = "https://github.com/stefan-it/nmt-en-vi/raw/master/data"
_WMT13 = "http://www.statmt.org/wmt13"
_WMT = "http://data.statmt.org"

_IWSLT15_PARTS = {"train": ["train.{}"], "dev": ["tst2012.{}"], "test": ["tst2013.{}"]}

MULTI30K = Dataset(
    ("de", "en"),
    {},
    [
        Source(
            [
                Download(
                    f"{_MULTI30K}/train.de.gz",
                    "sha256:726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
                ),
                Download(
                    f"{_MULTI30K}/train.en.gz",
                    "sha256:d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
                ),
                Download(
                    f"{_MULTI30K}/val.de.gz",
                    "sha256:f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
                ),
                Download(
                    f"{_MULTI30K}/val.en.gz",
                    "sha256:14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
                ),
                Download(
                    f"{_MULTI30K}/test_2016_flickr.de.gz",
                    "sha256:9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
                ),
                Download(
                    f"{_MULTI30K}/test_2016_flickr.en.gz",
                    "sha256:611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
                ),
            ],
            {"train": ["train.{}"], "dev": ["val.{}"], "test": ["test_2016_flickr.{}"]},
        ),
        Source(
            [
                Download(
                    f"{_MULTI30K_MIRROR}/training.tar.gz",
                    "sha256:20140d013d05dd9a72dfde46478663ba05737ce983f478f960c1123c6671be5e",
                ),
                Download(
                    f"{_MULTI30K_MIRROR}/validation.tar.gz",
                    "sha256:a7aa20e9ebd5ba5adce7909498b94410996040857154dab029851af3a866da8c",
                ),
                Download(
                    f"{_MULTI30K_MIRROR}/mmt16_task1_test.tar.gz",
                    "sha256:6d1ca1dba99e2c5dd54cae1226ff11c2551e6ce63527ebb072a1f70f72a5cd36",
                ),
            ],
            {"train": ["train.{}"], "dev": ["val.{}"], "test": ["test.{}"]},
        ),
    ],
)

IWSLT15 = Dataset(
    ("en", "vi"),
    {"tokenized": True},
    [
        Source(
            [
                Download(
                    f"{_STANFORD}/train.en",
                    "sha256:c26dfeed74b6bf3752f5ca552f2412456f0de153f7c804df8717931fb3a5c78a",
                ),
                Download(
                    f"{_STANFORD}/train.vi",
                    "sha256:707206edf2dc0280273952c7b70544ea8a1363aa69aaeb9d70514b888dc3067d",
                ),
                Download(
                    f"{_STANFORD}/tst2012.en",
                    "sha256:b8fbcd0d4199d41276421d1f7228298df67dd9e2c5c134c2ee8cdf3ec27801e2",
                ),
                Download(
                    f"{_STANFORD}/tst2012.vi",
                    "sha256:01004078b3f36b0c46e81b65fc6851230b3c823405c76d1d82ef3b786b512ff0",
                ),
                Download(
                    f"{_STANFORD}/tst2013.en",
                    "sha256:3860ce60bc5b85d96cc2d3d580cf1bc9d62440e939c1b964676d3607c4e8f1df",
                ),
                Download(
                    f"{_STANFORD}/tst2013.vi",
                    "sha256:29af16842808da2812b8fd4d47fc05d082ba870e60ab7755090ad04b380994cd",
                ),
                Download(f"{_STANFORD}/vocab.en", "md5:98b5011e1f579936277a273fd7f4e9b4"),
                Download(f"{_STANFORD}/vocab.vi", "md5:e8b05f8c26008a798073c619236712b4"),
            ],
            {**_IWSLT15_PARTS, "vocab": ["vocab.{}"]},
        ),
        Source(
            [
                Download(
                    "https://bj.bcebos.com/paddlenlp/datasets/iwslt15.en-vi.tar.gz",
                    "md5:aca22dc3f90962e42916dbb36d8f3e8e",
                )
            ],
            {**_IWSLT15_PARTS, "vocab": ["vocab.{}"]},
        ),
        Source(
            [
                Download(
                    f"{_IWSLT15_MIRROR}/train-en-vi.tgz",
                    "git:76ce2671526e0b05a9422020820e656b6e2a1472",
                ),
                Download(
                    f"{_IWSLT15_MIRROR}/dev-2012-en-vi.tgz",
                    "sha256:04a0b7ce677cea8ad9dac65bca9492db8183dcfefa458f820597dc46d7486dad",
                ),
                Download(
                    f"{_IWSLT15_MIRROR}/test-2013-en-vi.tgz",
                    "sha256:0bbf7cc1ddc4bed68946b005edf9471478445e7994586a277ad4a4b0bb24caa4",
                ),
            ],
            _IWSLT15_PARTS,
            {"min_count": 5},  # It has no vocabularies. This is how the originals were made.
        ),
    ],
)

# As fairseq's prepare-iwslt14.sh does it.
IWSLT14 = Dataset(
    ("de", "en"),
    {
        "lowercase": True,
        "max_length": 175,
        "max_length_ratio": 1.5,
        "dev_every": 23,
        "subword_option": "bpe",
        "vocab_size": 10000,
    },
    [
        Source(
            [Download("http://dl.fbaipublicfiles.com/fairseq/data/iwslt14/de-en.tgz", "")],
            {
                "train": ["train.tags.de-en.{}"],
                "test": [
                    f"IWSLT14.{name}.de-en.{{}}.xml"
                    for name in (
                        "TED.dev2010",
                        "TEDX.dev2012",
                        "TED.tst2010",
                        "TED.tst2011",
                        "TED.tst2012",
                    )
                ],
            },
        )
    ],
)

# As the tutorial's wmt16_en_de.sh does it.
WMT16_DE_EN = Dataset(
    ("de", "en"),
    {"max_length": 80, "subword_option": "bpe", "vocab_size": 32000},
    [
        Source(
            [
                Download(
                    f"{_WMT13}/training-parallel-europarl-v7.tgz",
                    "sha256:0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7",
                ),
                Download(
                    f"{_WMT13}/training-parallel-commoncrawl.tgz",
                    "sha256:c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5",
                ),
                Download(
                    f"{_WMT}/wmt16/translation-task/training-parallel-nc-v11.tgz",
                    "sha256:cfe8ab047e05043476e498ee765c98e939c7b7d6d294e856344c84476b619d6a",
                ),
                Download(
                    f"{_WMT}/wmt19/translation-task/dev.tgz",
                    "sha256:7a7deccf82ebb05ba508dba5eb21356492224e8f630ec4f992132b029b4b25e7",
                ),
            ],
            {
                "train": [
                    "europarl-v7.de-en.{}",
                    "commoncrawl.de-en.{}",
                    "news-commentary-v11.de-en.{}",
                ],
                "dev": ["newstest2013.{}"],
                "test": ["newstest2015-deen-{role}.{}.sgm"],
                "newstest2014": ["newstest2014-deen-{role}.{}.sgm"],
            },
        )
    ],
    other_test_sets=["newstest2014"],
)

DATASETS = {
    "multi30k": MULTI30K,
    "iwslt15": IWSLT15,
    "iwslt14": IWSLT14,
    "wmt16_de_en": WMT16_DE_EN,
}
