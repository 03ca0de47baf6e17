"""What the tests of further measures share: tiny models, a stand-in for NLTK, and a judge on localhost."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
import transformers

from tests.tiny.text import byte_level_tokenizer

SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
MOST_TOKENS = 12


def _tokenizer(length):
    tokenizer = byte_level_tokenizer(["<pad>", "</s>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>", model_max_length=length
    )


def _saved(folder, kind, config, processor):
    torch.manual_seed(0)
    kind(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def tiny_retriever(folder):
    tokenizer = _tokenizer(MOST_TOKENS)
    text = {"vocab_size": len(tokenizer), "max_position_embeddings": MOST_TOKENS}
    config = transformers.SiglipConfig(
        text_config=SIZES | text | {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1},
        vision_config=SIZES | {"image_size": 16, "patch_size": 8},
    )
    images = transformers.SiglipImageProcessor(size={"height": 16, "width": 16})
    return _saved(folder, transformers.SiglipModel, config, transformers.SiglipProcessor(images, tokenizer))


def tiny_embedder(folder):
    tokenizer = _tokenizer(64)
    config = transformers.MPNetConfig(vocab_size=len(tokenizer), **SIZES)
    return _saved(folder, transformers.MPNetModel, config, tokenizer)


def tiny_parser(folder):
    tokenizer = _tokenizer(64)
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    return _saved(folder, transformers.T5ForConditionalGeneration, config, tokenizer)


class PlainEnglish:
    """NLTK's data is a separate download. Here every word is a noun, and a plural ends in s."""

    def sentences(self, text):
        return [sentence for sentence in re.split(r"(?<=\.) ", text) if sentence]

    def lemma(self, word, adjective=False):
        return word if adjective or word.endswith("ss") else word.removesuffix("s")

    def nouns(self, text):
        return tuple(self.lemma(word) for word in re.findall(r"\w+", text))

    def synonyms(self, word):
        return frozenset({"sofa", "couch"}) if word in ("sofa", "couch") else frozenset()


def said(content, **message):
    return 200, {"choices": [{"message": {"role": "assistant", "content": content, **message}}]}


@contextmanager
def judge_server(reply):
    """`server.reply` gets the JSON that ends a prompt, and gives a status, a body and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            material = json.loads(body["messages"][0]["content"].rpartition("\n")[2])
            server.seen.append(
                {"path": self.path, "key": self.headers["Authorization"], "material": material}
            )
            status, answer, *headers = server.reply(material)
            data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
            self.send_response(status)
            for name, value in [("Content-Length", len(data)), *headers]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reply, server.seen, server.url = reply, [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
