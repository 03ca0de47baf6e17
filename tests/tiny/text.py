from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

SENTENCES = [
    "User: Is there a dog in the image? Please answer yes or no. Assistant: Yes No yes no",
    "Write a short caption. Describe this image in detail. A cat and a person sit at a red table.",
]


def byte_level_tokenizer(special_tokens):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        special_tokens=special_tokens, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(SENTENCES, trainer)
    return tokenizer
