"""A tiny random encoder and an easy task, so that real training takes seconds."""

import random

from embodied_core.mentions.mention import Example

FELT = {"trembled": "fear", "raced": "fear", "glowed": "joy", "wept": "sadness"}
PLAIN = ("itched", "healed", "grew", "blistered")
PARTS = ("heart", "hand", "eye", "knee")
FILLERS = [f"{a}{b}" for a in "bcdfghjklm" for b in ("an", "el", "it", "op", "ut")]


def tiny_encoder(folder):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "my", ".", *FELT, *PLAIN, *PARTS, *FILLERS]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(words), initializer_range=0.1, **sizes)).save_pretrained(folder)
    return str(folder)


def easy_rows(count, seed):
    choose = random.Random(seed)
    rows = []
    for number in range(count):
        part, verb = choose.choice(PARTS), choose.choice([*FELT, *PLAIN])
        sentence = f"my {part} {verb} {' '.join(choose.choices(FILLERS, k=choose.randint(4, 7)))}."
        label = "embodied" if verb in FELT else "neutral"
        rows.append(
            Example(
                sentence, 3, 3 + len(part), part, id=f"{seed}-{number}", label=label, emotion=FELT.get(verb)
            )
        )
    return rows
