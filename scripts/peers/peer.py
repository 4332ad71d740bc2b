"""A peer doing one job on ViT-B/16. Reads an image path a line and answers a JSON line, as `vitshield JOB --json -` does.

usage: peer.py JOB ENGINE, with the pairs that race.py lists; `peer.py export PHOTOS` writes the ONNX and OpenVINO files,
and calibrates OpenVINO's int8 on up to 32 images of that folder.
"""

import io
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

VIT, MAE = "google/vit-base-patch16-224", "facebook/vit-mae-base"
CACHE = Path(os.environ.get("PEER_CACHE", Path.home() / ".cache/vitshield-peers"))
THREADS = len(os.sched_getaffinity(0))
Answer = dict[str, Any]


def pixels(path: str | Path) -> np.ndarray:
    image = Image.open(path).convert("RGB").resize((224, 224), Image.BILINEAR)
    return np.ascontiguousarray(np.asarray(image, np.float32).transpose(2, 0, 1)[None] / 255)


def export(folder: Path) -> None:
    import nncf
    import openvino as ov
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from transformers import ViTForImageClassification

    CACHE.mkdir(parents=True, exist_ok=True)
    model = ViTForImageClassification.from_pretrained(VIT).eval()
    model.register_forward_hook(lambda _module, _inputs, output: output.logits)
    torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), CACHE / "f32.onnx", input_names=["x"], opset_version=17, dynamo=False)
    quantize_dynamic(
        CACHE / "f32.onnx", CACHE / "int8.onnx", weight_type=QuantType.QInt8, op_types_to_quantize=["MatMul"], per_channel=True
    )
    graph = ov.convert_model(CACHE / "f32.onnx")
    ov.save_model(graph, CACHE / "float.xml", compress_to_fp16=False)
    photos = sorted(p for p in folder.iterdir() if p.suffix.lower() in Image.registered_extensions())[:32]
    sample = nncf.Dataset([pixels(p) * 2 - 1 for p in photos])
    ov.save_model(nncf.quantize(graph, sample, model_type=nncf.ModelType.TRANSFORMER, subset_size=32), CACHE / "int8.xml")


def runtime_classifier(engine: str, precision: str) -> Callable[[np.ndarray], Answer]:
    if engine == "onnxruntime":
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads = THREADS
        session = ort.InferenceSession(CACHE / f"{precision}.onnx", options)
        return lambda x: {"label": int(session.run(None, {"x": x * 2 - 1})[0].argmax())}
    import openvino as ov

    hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": THREADS}
    if precision != "int8":
        hints["INFERENCE_PRECISION_HINT"] = precision
    model = ov.Core().compile_model(CACHE / ("int8.xml" if precision == "int8" else "float.xml"), "CPU", hints)
    return lambda x: {"label": int(model(x * 2 - 1)[0].argmax())}


def torch_job(job: str, precision: str) -> Callable[[np.ndarray], Answer]:
    import torch
    from transformers import ViTForImageClassification, ViTMAEForPreTraining

    torch.set_num_threads(THREADS)
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[precision]
    attention = "eager" if job == "vitguard" else "sdpa"
    vit = ViTForImageClassification.from_pretrained(VIT, dtype=dtype, attn_implementation=attention).requires_grad_(False)
    if job == "vitguard":
        mae = ViTMAEForPreTraining.from_pretrained(MAE, dtype=dtype, mask_ratio=0.5).requires_grad_(False)
        mean, std = (torch.tensor(v).view(3, 1, 1) for v in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))

    def run(x: torch.Tensor, **outputs: bool) -> Any:
        return vit((x * 2 - 1).to(dtype), **outputs)

    def classify(x: torch.Tensor) -> Answer:
        return {"label": int(run(x).logits.argmax())}

    def vitguard(x: torch.Tensor) -> Answer:
        twice = ((x - mean) / std).expand(2, -1, -1, -1).to(dtype)
        painted = mae(twice)
        patches = torch.where(painted.mask[..., None].bool(), painted.logits, mae.patchify(twice))
        restored = (mae.unpatchify(patches).float() * std + mean).clamp(0, 1)
        seen = run(torch.cat([x, restored]), output_attentions=True, output_hidden_states=True)
        row = torch.eye(197)[:1].expand(3, -1, -1)
        for maps in reversed(seen.attentions):
            row = (row @ maps.float().mean(1) + row) / 2
        views = {"attention": row[:, 0, 1:], "cls": seen.hidden_states[-1][:, 0].float()}
        return {"label": int(seen.logits[0].argmax()), "scores": {k: float((v[1:] - v[0]).norm(dim=1).mean()) for k, v in views.items()}}

    def pgd(x: torch.Tensor) -> Answer:
        label, moved = run(x).logits.argmax(1), x
        for _ in range(10):
            moved = moved.detach().requires_grad_()
            (slope,) = torch.autograd.grad(torch.nn.functional.cross_entropy(run(moved).logits.float(), label), moved)
            moved = (x + (moved + slope.sign() * 2 / 255 - x).clamp(-8 / 255, 8 / 255)).clamp(0, 1)
        rounded = (moved.detach() * 255).round()
        Image.fromarray(rounded[0].byte().permute(1, 2, 0).numpy()).save(io.BytesIO(), "PNG")
        return {"label": int(label), "adversarial_label": int(run(rounded / 255).logits.argmax())}

    chosen = {"classify": classify, "vitguard": vitguard, "pgd": pgd}[job]
    return lambda x: chosen(torch.from_numpy(x))


if __name__ == "__main__":
    if sys.argv[1] == "export":
        export(Path(sys.argv[2]))
        sys.exit()
    job, (engine, precision) = sys.argv[1], sys.argv[2].split("-")
    answer = torch_job(job, precision) if engine == "torch" else runtime_classifier(engine, precision)
    for line in sys.stdin:
        print(json.dumps(answer(pixels(line.strip()))), flush=True)
