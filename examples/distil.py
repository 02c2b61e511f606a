"""Distils distilgpt2 into a small model, with masked logits: `python examples/distil.py`. It needs transformers."""

import argparse
from pydoc_data.topics import topics

import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel

from opwright import ops

TEMPERATURE, TOP_K, BATCH, LENGTH = 2.0, 200, 4, 32

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--teacher", default="distilbert/distilgpt2", help="a model's name on the hub, or a folder")
parser.add_argument("--steps", type=int, default=40)
options = parser.parse_args()

torch.manual_seed(0)
tokenizer = AutoTokenizer.from_pretrained(options.teacher)
teacher = AutoModelForCausalLM.from_pretrained(options.teacher).eval()
vocabulary = teacher.config.vocab_size
student = GPT2LMHeadModel(GPT2Config(vocab_size=vocabulary, n_positions=LENGTH, n_embd=64, n_layer=2, n_head=2))
optimizer = torch.optim.AdamW(student.parameters(), 1e-2)

# The text is Python's own manual. Neither model may give a token that is not ASCII.
tokens = torch.tensor(tokenizer("\n".join(topics.values()), verbose=False).input_ids)
windows = tokens.unfold(0, LENGTH, LENGTH)
banned = torch.tensor([not tokenizer.decode([token]).isascii() for token in range(vocabulary)])


def compare_with_pytorch(logits: torch.Tensor, targets: torch.Tensor, loss: torch.Tensor) -> str:
    """PyTorch's term for a masked class is NaN, so its loss is summed over the finite ones."""
    log_q, log_p = ((x.double() / TEMPERATURE).log_softmax(-1) for x in (logits, targets))
    terms = functional.kl_div(log_q, log_p, reduction="none", log_target=True) * TEMPERATURE**2 / (BATCH * LENGTH)
    theirs = terms[terms.isfinite()].sum()
    gradients = [torch.autograd.grad(value, logits, retain_graph=True)[0] for value in (loss, theirs)]
    torch.testing.assert_close(loss, theirs.float(), rtol=1e-5, atol=0)
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-8)
    return f"PyTorch's is {terms.sum():.4f}, or {theirs:.4f} over its finite terms, with the same gradients"


for step in range(1, options.steps + 1):
    batch = windows[torch.randint(len(windows), [BATCH])]
    with torch.no_grad():
        targets = teacher(batch).logits.masked_fill(banned, -torch.inf)
        targets.masked_fill_(targets < targets.topk(TOP_K).values[..., -1:], -torch.inf)
    logits = student(batch).logits.masked_fill(banned, -torch.inf)
    loss = ops.distillation_loss(logits, targets, TEMPERATURE)
    if step in (1, options.steps) or step % 10 == 0:
        print(f"step {step}: loss {loss:.4f}. {compare_with_pytorch(logits, targets, loss)}.")
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
