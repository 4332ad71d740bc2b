"""Time `vitshield classify` beside ONNX Runtime at f32 on other architectures than ViT: same weights and files, taking turns.

usage: architectures.py export        write the checkpoints and their ONNX files, once
       architectures.py race VITSHIELD_BINARY PHOTOS [ROUNDS]
SigLIP gets an untrained head, and CLIP (ViT-B/32) has random weights, neither of which changes the time.
"""

import json
import sys
from pathlib import Path
from typing import Any

from peer import CACHE, THREADS, pixels
from race import Runner

NAMES = ["swin-tiny", "resnet-50", "siglip-base", "clip-base"]


def open_model(name: str) -> tuple[Any, Any]:
    import transformers as hf

    if name == "clip-base":
        return hf.CLIPForImageClassification(hf.CLIPConfig()), hf.CLIPImageProcessor()
    hub_name = {
        "swin-tiny": "microsoft/swin-tiny-patch4-window7-224",
        "resnet-50": "microsoft/resnet-50",
        "siglip-base": "google/siglip-base-patch16-224",
    }[name]
    return hf.AutoModelForImageClassification.from_pretrained(hub_name), hf.AutoImageProcessor.from_pretrained(hub_name)


def export(name: str) -> None:
    import torch

    model, processor = open_model(name)
    model.save_pretrained(CACHE / name)
    processor.save_pretrained(CACHE / name)
    model.register_forward_hook(lambda _module, _inputs, output: output.logits)
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(model.eval(), example, CACHE / f"{name}.onnx", input_names=["x"], opset_version=17, dynamo=False)


def serve(name: str) -> None:
    """Answer a line for each path. The resize is the cheapest one, without a crop, so the label may not be the model's."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = ort.InferenceSession(CACHE / f"{name}.onnx", options)
    for line in sys.stdin:
        logits = session.run(None, {"x": pixels(line.strip()) * 2 - 1})[0]
        print(json.dumps({"label": int(logits.argmax())}), flush=True)


def race(binary: str, name: str, photos: list[Path], rounds: int) -> None:
    peer = Runner([sys.executable, __file__, "serve", name], photos[0])
    own = Runner([binary, "classify", "--precision", "f32", "--model", str(CACHE / name), "--json", "-"], photos[0])
    for i in range(rounds):
        for runner in (peer, own):
            runner.sample(photos[2 * i % len(photos)], photos[(2 * i + 1) % len(photos)])
    theirs, ours = peer.finish(), own.finish()
    times = [f"{result[key]:.0f}" for key in ("median_ms", "min_ms") for result in (ours, theirs)]
    print("|", " | ".join([name, *times, f"{theirs['median_ms'] / ours['median_ms']:.2f}"]), "|", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["export"]:
            for model_name in NAMES:
                export(model_name)
        case ["serve", model_name]:
            serve(model_name)
        case ["race", program, folder, *count]:
            print("| model | median ms | ONNX Runtime's | min ms | ONNX Runtime's | times faster |\n|---|---|---|---|---|---|")
            for model_name in NAMES:
                race(program, model_name, sorted(Path(folder).resolve().iterdir()), int(count[0]) if count else 15)
        case _:
            sys.exit(__doc__)
