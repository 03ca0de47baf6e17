import torch
import transformers

from tests.tiny.text import byte_level_tokenizer

TEMPLATE = (
    "<|im_start|>{% for turn in messages %}{{ turn.role | capitalize }}:{% for part in turn.content %}"
    "{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}<end_of_utterance>\n"
    "{% endfor %}Assistant:"
)
TILES = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
SPECIAL = [
    "<pad>",
    "<|im_start|>",
    "<end_of_utterance>",
    "<image>",
    "<fake_token_around_image>",
    "<global-img>",
]


def build(folder, seed=0, kind="Idefics3"):
    """transformers has two sets of classes for this family: Idefics3 and SmolVLM."""
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=byte_level_tokenizer(SPECIAL + TILES),
        pad_token="<pad>",
        eos_token="<end_of_utterance>",
    )
    images = getattr(transformers, f"{kind}ImageProcessor")(
        size={"longest_edge": 128}, max_image_size={"longest_edge": 64}
    )
    videos = [transformers.SmolVLMVideoProcessor()] if kind == "SmolVLM" else []
    processor = getattr(transformers, f"{kind}Processor")(
        images, tokenizer, *videos, image_seq_len=4, chat_template=TEMPLATE
    )
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = getattr(transformers, f"{kind}Config")(
        vision_config={**sizes, "image_size": 64, "patch_size": 16, "initializer_range": 0.1},
        text_config={
            **sizes,
            "model_type": "llama",
            "num_key_value_heads": 2,
            "vocab_size": len(tokenizer),
            "initializer_range": 0.3,  # large enough for views to differ and for a few tokens to stand out
            "max_position_embeddings": 4096,
            "pad_token_id": 0,
        },
        image_token_id=SPECIAL.index("<image>"),
        pad_token_id=0,
        scale_factor=2,
    )
    torch.manual_seed(seed)
    model = getattr(transformers, f"{kind}ForConditionalGeneration")(config)
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
