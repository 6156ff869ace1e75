"""Makes the cells and attention scores that settings name."""

from nmt_nas.layers.attention import BahdanauScorer, LuongScorer, Scorer
from nmt_nas.layers.cells import Cell, GRUCell, LayerNormLSTMCell, LSTMCell
from nmt_nas.layers.stack_program import ProgramScorer
from nmt_nas.layers.tree_cell import TreeCell
from nmt_nas.models.gnmt.config import ModelConfig
from nmt_nas.spaces.stack import Program
from nmt_nas.spaces.tree import Tree


def make_cell(config: ModelConfig, input_width: int) -> Cell:
    """Makes one layer's cell, of `config.unit_type`."""
    units = config.num_units
    match config.unit_type:
        case "lstm":
            return LSTMCell(input_width, units, config.forget_bias)
        case "layer_norm_lstm":
            return LayerNormLSTMCell(input_width, units, config.forget_bias)
        case "gru":
            return GRUCell(input_width, units)
        case "nas":
            return TreeCell(input_width, units, Tree.parse("nascell"))
        case _:
            return TreeCell(input_width, units, Tree.parse(config.cell))


def make_scorer(config: ModelConfig) -> Scorer:
    """Makes the score that `config.attention` names."""
    match config.attention:
        case "luong" | "scaled_luong":
            return LuongScorer(scaled=config.attention == "scaled_luong")
        case "bahdanau" | "normed_bahdanau":
            return BahdanauScorer(config.num_units, normed=config.attention == "normed_bahdanau")
        case _:
            return ProgramScorer(config.num_units, Program.parse(config.attention_program))
