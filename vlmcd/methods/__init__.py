"""The methods, and the parts that they are built from. Only the loop and the samplers import torch."""

from vlmcd.methods.method import Contrast, Draft, Fork, LeftAlone, Method, Scene, fixed
from vlmcd.methods.probes import AddVector, Attention, Edit, KeyMasks, ScaleAttention, SilenceHeads, States
from vlmcd.methods.rules import INSTEAD, LOGIT, PROBABILITY, Moment, Rule
from vlmcd.methods.selection import FARTHEST, FARTHEST_EACH_TOKEN, ONLY, Selection
from vlmcd.settings import Setting

__all__ = [
    "FARTHEST",
    "FARTHEST_EACH_TOKEN",
    "INSTEAD",
    "LOGIT",
    "ONLY",
    "PROBABILITY",
    "AddVector",
    "Attention",
    "Contrast",
    "Draft",
    "Edit",
    "Fork",
    "KeyMasks",
    "LeftAlone",
    "Method",
    "Moment",
    "Rule",
    "ScaleAttention",
    "Scene",
    "Selection",
    "Setting",
    "SilenceHeads",
    "States",
    "fixed",
]
