"""Earlier turns, against each family's own chat template."""

import copy
from dataclasses import replace

import torch

import vlmcd
from tests.test_families import PICTURE, assert_close, model, reference  # noqa: F401
from vlmcd.methods.views import Views
from vlmcd.models.running.backend import Source

# ruff: noqa: F811

HISTORY = (("Is there a dog?", "No."), ("And a cat?", "Yes, one."))
TRANSCRIPT = (
    "Question: Is there a dog? Answer: No. Question: And a cat? Answer: Yes, one. Question: Sure? Answer:"
)


def templated(reference):
    if not reference.processor.chat_template:
        return reference.spec.picture + "answer en " * (reference.key == "paligemma") + TRANSCRIPT
    turns = [("system", reference.spec.usual_system)] if reference.spec.usual_system else []
    for question, answer in HISTORY:
        turns += [("user", question), ("assistant", answer)]
    turns.append(("user", "Sure?"))
    messages = [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in turns]
    messages[-5]["content"].insert(0, {"type": "image"})
    return reference.processor.apply_chat_template(messages, add_generation_prompt=True)


def test_a_conversation_equals_the_chat_template_and_shares_the_pictures_keys(model, reference):
    text = templated(reference)
    assert "Yes, one." in text
    verbatim = copy.copy(reference)
    verbatim.spec = replace(reference.spec, template="{text}")
    view = Views(PICTURE, vlmcd.Settings())["original"]
    sources = [Source(view, "Sure?"), Source(view, "Sure?", history=HISTORY)]
    alone, followed = (next(model.backend.prefill([source]))[source].stream for source in sources)
    assert_close(followed.logits, verbatim.logits(PICTURE, text)[-1])
    assert not torch.allclose(alone.logits, followed.logits)
    assert followed.prefix is alone.prefix or not alone.prefix
