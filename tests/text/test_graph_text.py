import functools

import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nmt_nas.text import subwords
from nmt_nas.text.config import TextConfig
from nmt_nas.text.graph_text import GraphText
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import Vocabulary

TRAINING = ["aaa abab aaaa bäb abba aaaaa ab bä", "abab bäb aab baa aaa äää"] * 3


@functools.cache
def tokenizer_of(option):
    model = subwords.learn(option, TRAINING, 14) if option else b""
    return Tokenizer(TextConfig("x", "y", True, True, option), model)


@pytest.mark.parametrize("option", ["", "bpe", "spm"])
@settings(max_examples=25)
@given(lines=st.lists(st.text("aaAbäÄ語 \t\xa0\u2028\ufeff", max_size=16), min_size=1, max_size=4))
@example(lines=["aaaaaaa aaaaaa a", "", "abababab", "\ufeff a\ufeffb"])
def test_the_graph_splits_and_joins_as_python_does(option, lines):
    tokenizer = tokenizer_of(option)
    sentences = [tokenizer.encode(line) for line in lines]
    vocabulary = Vocabulary(["<unk>", "<s>", "</s>", *sorted({t for s in sentences for t in s})])
    text = GraphText(tokenizer, vocabulary, vocabulary)
    ids = text.encode(tf.constant(lines))
    assert ids.to_list() == [vocabulary.encode(sentence) for sentence in sentences]
    # Without its last token, a sentence may end inside a word.
    joined = text.decode(ids[:, :-1].to_tensor(vocabulary.eos_id)).numpy()
    assert [line.decode() for line in joined] == [tokenizer.decode(s[:-1]) for s in sentences]
