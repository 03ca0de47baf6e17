"""Which parts of which models have a faster stand-in."""

from typing import Any

from vlmcd.models.cpu import packed_linear

MODEL_TYPES = "idefics3", "smolvlm"  # the only ones small enough for a CPU


def swap_in(model: Any, int8: bool) -> str:
    """Changes a float32 model in place, and names the arithmetic that it then has."""
    if model.config.model_type not in MODEL_TYPES or not packed_linear.available():
        return "float32"
    from vlmcd.models.cpu import onnx_encoder  # onnx needs a recent protobuf, which Colab may lack

    vision = model.model.vision_model
    if not onnx_encoder.supports(vision.config, int8):
        return "float32"
    vision.encoder = onnx_encoder.OnnxEncoder(vision.encoder, int8)
    packed_linear.packed(model.model.text_model)
    model.lm_head = packed_linear.packed(model.lm_head)
    return "int8 encoder, float16 language weights" if int8 else "float32"
