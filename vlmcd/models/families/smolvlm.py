"""SmolVLM, which transformers also knows as Idefics3."""

from collections.abc import Hashable
from functools import cached_property

from PIL import Image
from torch import Tensor, nn

from vlmcd.models.cpu import int8_encoder, packed_linear
from vlmcd.models.family import Family, Message, Pixels
from vlmcd.models.streams import Decoder


class SmolVLM(Family):
    name = "SmolVLM"
    model_types = ("idefics3", "smolvlm")
    caption_prompt = "Write a very short caption."  # without "very", debiasing tips it into long essays
    can_tile = True

    @property
    def bridge(self) -> nn.Module:
        return self.model.model.connector

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.model.model.text_model, self.model.lm_head)

    def speed_up_on_cpu(self) -> str | None:
        vision = self.model.model.vision_model
        if not (packed_linear.available() and int8_encoder.supports(vision.config)):
            return None
        vision.encoder = int8_encoder.Int8Encoder(vision.encoder)
        packed_linear.pack(self.model.model.text_model)
        self.model.lm_head = packed_linear.PackedLinear(self.model.lm_head)
        return "int8 encoder, float16 language weights"

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        options = {"do_image_splitting": tiling, "return_row_col_info": True, "return_tensors": "pt"}
        return dict(self.processor.image_processor(images=[picture], **options))

    def layout(self, pixels: Pixels) -> Hashable:
        return int(pixels["rows"][0][0]), int(pixels["cols"][0][0])

    def encode(self, pixels: Pixels) -> Tensor:
        vision = self.model.model.vision_model
        return vision(pixels["pixel_values"][0].to(vision.device, vision.dtype)).last_hidden_state

    def token_ids(self, message: Message) -> list[int]:
        rows, columns = message.layout if isinstance(message.layout, tuple) else (0, 0)
        tiles = self.processor.replace_image_token({"rows": [[rows]], "cols": [[columns]]}, 0)
        return self.tokenizer(self.chat(message).replace(self.processor.image_token, tiles))["input_ids"]
