import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_nas.text.config import TextConfig
from nmt_nas.text.sentences import join_sentences, split_sentences
from nmt_nas.text.tokenizer import Tokenizer


@pytest.mark.parametrize(
    ("tag", "line", "words"),
    [
        *((tag, "I don't", "I don &apos;t") for tag in ("en-US", "eng", "en_XX", "EN")),
        ("fr-CA", "l'eau", "l&apos; eau"),
    ],
)
def test_a_tag_behaves_as_its_language(tag, line, words):
    for text in (TextConfig("de", tag).with_languages(), TextConfig("a", "b", tgt_language=tag)):
        tokenizer = Tokenizer(text)
        assert tokenizer.words(line, 1) == words
        assert tokenizer.decode(words.split()) == line


def test_which_tags_are_scored_by_character():
    unspaced = ["zh", "zh_CN", "zho_Hans", "chi", "cmn", "yue", "jpn", "ja_XX", "TH", "khm", "my"]
    others = ["en", "ko", "vi", "tgt", "target", "1", ""]
    assert [tag for tag in unspaced + others if TextConfig(tgt=tag).scores_characters] == unspaced
    assert not TextConfig(tgt="zh", tokenized=True).scores_characters


@pytest.mark.parametrize(
    ("language", "separator", "sentences"),
    [
        (
            "en-US",
            " ",
            ["Dr. Smith left.", "Is Yahoo!Mail at https://example.org/?a=1 too?", "No."],
        ),
        ("deu", " ", ["Am 3. Mai kam er z. B. nicht.", "Gut."]),
        ("zh_CN", "", ["你好。", "下雨了！", "好吗？"]),
        ("ja", "", ["雨です。", "次。"]),
        ("hi", " ", ["यह है।", "वह है।"]),
        ("source", " ", ["One two.", "Three 𝒳.", "Four"]),
        ("", " ", []),
    ],
)
def test_sentences(language, separator, sentences):
    line = separator.join(sentences)
    assert split_sentences(f" {line} ", language) == sentences
    assert join_sentences([*sentences, ""], language) == line


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from([". ", "。", "!", '"', "(", "\n\n", " A"]) | st.text(max_size=3)),
    st.sampled_from(["en", "de", "ja", "xx"]),
)
def test_splitting_loses_no_text(parts, language):
    line = "".join(parts)
    assert "".join("".join(split_sentences(line, language)).split()) == "".join(line.split())
