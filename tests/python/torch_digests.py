"""Trains and runs whole models, and prints their digests as JSON. It imports no part of isobit
unless it is asked to, so that it also stands for an unchanged program."""

import argparse
import hashlib
import json
from pathlib import Path

import torch
from torch_jobs import JOBS, pretrained, train_step


def digest(*tensors):
    pieces = (x.detach().double().contiguous().numpy().tobytes() for x in tensors)
    return hashlib.sha256(b"".join(pieces)).hexdigest()[:16]


def train(name, small, save, resume):
    """Four steps. A checkpoint is from after the second."""
    torch.manual_seed(7 if resume else 0)
    model, batch, make_optimizer = JOBS[name](small)
    optimizer = make_optimizer(model.parameters())
    if resume:
        states = torch.load(resume / name)
        model.load_state_dict(states[0])
        optimizer.load_state_dict(states[1])
        torch.set_rng_state(states[2])
    for step in range(2 if resume else 0, 4):
        if save and step == 2:
            torch.save(
                [model.state_dict(), optimizer.state_dict(), torch.get_rng_state()], save / name
            )
        train_step(model, optimizer, *batch())
    return digest(*model.state_dict().values())


@torch.inference_mode()
def infer(name, small):
    torch.manual_seed(0)
    model, tokens = pretrained(name, small), torch.randint(3, 500, (2, 21))
    if name == "minilm":
        return digest(model(tokens, torch.arange(21) < torch.tensor([[21], [13]]))[0])
    if name == "smollm2":
        options = {"do_sample": True, "output_logits": True, "return_dict_in_generate": True}
        result = model.generate(tokens, max_new_tokens=4, pad_token_id=0, **options)
        return digest(result.sequences, *result.logits)
    frames = 2 * model.config.max_source_positions
    sound = torch.stft(
        torch.randn(160 * frames), 400, 160, window=torch.hann_window(400), return_complex=True
    )
    features = (sound[:80, :frames].abs() ** 2).log10().unsqueeze(0)
    return digest(model(features, decoder_input_ids=tokens[:1]).logits)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="+")
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("--full-size", action="store_true")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--resume", type=Path)
    options = parser.parse_args()
    if options.strict:
        import isobit.torch

        isobit.torch.repeatable(strict=True)
    small, digests = not options.full_size, {}
    for name in options.names:
        digests[name] = (
            train(name, small, options.save, None) if name in JOBS else infer(name, small)
        )
        if options.resume and name in JOBS:
            digests[f"{name}, resumed"] = train(name, small, None, options.resume)
    print(json.dumps(digests))


if __name__ == "__main__":
    main()
