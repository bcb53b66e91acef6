from collections import Counter

import pytest
import torch
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoModelForCausalLM, LlamaConfig, MistralConfig, PreTrainedTokenizerFast

from learning.engines import EngineError, complete, open_engine
from learning.engines.loading import encode_prompt, load_network, load_tokenizer
from learning.types import Model, Sampling

WORDS = ["<s>", "</s>", "<think>", *"abcdefghi"]
PROMPTS = ["a b c d e f g h", "h g f e d c b a i", "c c", "a b a b a b a b a b"]


def save_model(folder, config_class=LlamaConfig, opening="", **config):
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="a"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = "<s> {{ messages[0].content }} " + opening
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
    config |= {"num_hidden_layers": 2, "max_position_embeddings": 128, "initializer_range": 0.3}
    network = AutoModelForCausalLM.from_config(
        config_class(vocab_size=len(WORDS), bos_token_id=0, eos_token_id=1, **sizes, **config)
    )
    network.save_pretrained(folder)
    return Model(str(folder))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


def chat(text):
    return [{"role": "user", "content": text}]


def ask(engine, prompts, n=1, first=0, **sampling):
    answers = dict(complete(engine, enumerate(map(chat, prompts)), Sampling(**sampling), n, first))
    return [answers[i] for i in range(len(prompts))]


@pytest.mark.parametrize("options", [{}, {"config_class": MistralConfig, "sliding_window": 4}])
def test_a_padded_batch_writes_what_generate_writes_for_each_prompt_alone(tmp_path, options):
    model = save_model(tmp_path, **options)
    network, tokenizer = load_network(model), load_tokenizer(model)
    with open_engine(model) as engine:
        answers = ask(engine, PROMPTS, temperature=0, max_tokens=80)
    for prompt, (completion,) in zip(PROMPTS, answers, strict=True):
        tokens = encode_prompt(tokenizer, chat(prompt))
        expected = network.generate(torch.tensor([tokens]), do_sample=False, max_new_tokens=80)[
            0, len(tokens) :
        ]
        assert completion.tokens == len(expected)
        assert completion.text == tokenizer.decode(expected[expected != 1])
        assert completion.finish == ("stop" if expected[-1] == 1 else "truncated")


def test_samples_that_share_rows_equal_samples_drawn_alone(model):
    with open_engine(model) as engine:
        together = ask(engine, PROMPTS, n=6, max_tokens=70)
        alone = [[ask(engine, [text], first=i, max_tokens=70)[0][0] for i in range(6)] for text in PROMPTS]
        engine._cache_tokens = 350
        assert together == alone == ask(engine, PROMPTS, n=6, max_tokens=70)
    assert len({completion.tokens for own in together for completion in own}) > 5


def test_tokens_follow_the_models_tempered_nucleus(model):
    tokens = encode_prompt(load_tokenizer(model), chat("c c"))
    chances, order = (
        (load_network(model)(torch.tensor([tokens])).logits[0, -1] / 2).softmax(-1).sort(descending=True)
    )
    kept = chances.cumsum(0) - chances < 0.8
    words = [WORDS[i].replace("</s>", "") for i in order[kept]]
    expected = dict(zip(words, (chances[kept] / chances[kept].sum()).tolist(), strict=True))
    with open_engine(model) as engine:
        (drawn,) = ask(engine, ["c c"], n=4000, temperature=2, top_p=0.8, max_tokens=1)
    shares = {text: count / 4000 for text, count in Counter(one.text for one in drawn).items()}
    assert shares == pytest.approx(expected, abs=0.025)


def test_a_prompt_is_prefilled_once_with_one_start_token(model):
    inputs = []
    with open_engine(model) as engine:
        engine.network.register_forward_pre_hook(
            lambda _, args, kwargs: inputs.append(kwargs["input_ids"].tolist()), with_kwargs=True
        )
        ask(engine, ["a b"], n=8, max_tokens=1)
    assert inputs == [[[0, 3, 4]]]


def test_a_prompt_over_the_context_is_too_long_and_the_others_go_on(model):
    with open_engine(model) as engine:
        (over,), (near,) = ask(engine, ["a " * 127, "a " * 125])
    assert (over.finish, over.tokens) == ("too_long", 0)
    assert 1 <= near.tokens <= 2


def test_thinking_that_the_template_opens_is_opened_in_the_text(tmp_path):
    with open_engine(save_model(tmp_path, opening="<think>")) as engine:
        assert ask(engine, ["a"], max_tokens=2)[0][0].text.startswith("<think>")


def test_an_adapter_changes_the_outputs(model, tmp_path):
    get_peft_model(load_network(model), LoraConfig(init_lora_weights=False, lora_alpha=64)).save_pretrained(
        tmp_path
    )
    with open_engine(model) as base, open_engine(Model(model.name, str(tmp_path))) as adapted:
        assert ask(base, PROMPTS, n=4, max_tokens=9) != ask(adapted, PROMPTS, n=4, max_tokens=9)


def test_pickled_weights_are_refused(tmp_path):
    model = save_model(tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(EngineError, match="safetensors"), open_engine(model):
        pass
