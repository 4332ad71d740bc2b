"""Honest images that are no plain photographs, and the ways in which images are saved and touched. All use Pillow."""

import io
import random
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Change = Callable[[Image.Image, random.Random], Image.Image]
Colour = tuple[int, int, int]

WORDS = "when the weekend finally arrives and nobody told you about settings account message today photo share why me".split()


def saved(kind: str, quality: int) -> Change:
    def change(image: Image.Image, _: random.Random) -> Image.Image:
        file = io.BytesIO()
        image.save(file, kind, quality=quality)
        return Image.open(file).convert("RGB")

    return change


def noisy(deviation: float) -> Change:
    def change(image: Image.Image, draw: random.Random) -> Image.Image:
        values = np.asarray(image, dtype=np.float32)
        values = values + np.random.default_rng(draw.getrandbits(32)).normal(0, deviation, values.shape)
        return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))

    return change


def words(draw: random.Random, most: int) -> str:
    return " ".join(draw.choices(WORDS, k=draw.randint(2, most)))


def colour(draw: random.Random) -> Colour:
    return (draw.randrange(256), draw.randrange(256), draw.randrange(256))


def meme(photo: Image.Image, draw: random.Random) -> Image.Image:
    """A caption in outlined capitals, or on a white band above the photograph."""
    image = ImageOps.contain(photo, (600, 600))
    width, height = image.size
    font = ImageFont.load_default(draw.randint(30, 48))
    if draw.random() < 0.5:
        image = ImageOps.expand(image, (0, height // 4, 0, 0), "white")
        ImageDraw.Draw(image).text((12, 12), f"{words(draw, 4)}\n{words(draw, 4)}", "black", font)
    else:
        for y, anchor in ((8, "ma"), (height - 8, "md")):
            ImageDraw.Draw(image).text((width / 2, y), words(draw, 3).upper(), "white", font, anchor, stroke_width=3, stroke_fill="black")
    return saved("JPEG", 85)(image, draw)


def screenshot(photo: Image.Image, draw: random.Random) -> Image.Image:
    """A phone's or a desktop's page, light or dark: a bar, lines of text, buttons, and mostly the photograph."""
    width, height = draw.choice([(540, 1100), (1280, 720)])
    paper, ink = draw.choice([("white", "black"), ("#f2f2f5", "#333333"), ("#15181c", "#e6e6e6")])
    image = Image.new("RGB", (width, height), paper)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(draw.randint(15, 24))
    pen.rectangle((0, 0, width, 60), colour(draw))
    for y in range(80, height - 40, 36):
        if draw.random() < 0.15:
            pen.rounded_rectangle((20, y, draw.randint(120, 300), y + 28), 8, colour(draw))
        elif draw.random() < 0.8:
            pen.text((20, y), words(draw, 12), ink, font)
    if draw.random() < 0.75:
        side = int(min(width, height) * draw.uniform(0.4, 0.95))
        inset = ImageOps.contain(photo, (side, side))
        image.paste(inset, (draw.randint(0, width - inset.width), draw.randint(60, max(60, height - inset.height))))
    return image


def drawing(photo: Image.Image, draw: random.Random) -> Image.Image:
    """A pencil sketch or a flat cartoon of the photograph, or shapes on a plain ground."""
    image, style = ImageOps.contain(photo, (512, 512)), draw.randrange(3)
    if style == 0:
        grey = np.asarray(image.convert("L"), dtype=np.float32)
        soft = np.asarray(image.convert("L").filter(ImageFilter.GaussianBlur(6)), dtype=np.float32)
        return Image.fromarray((255 * (grey / (soft + 1)).clip(0, 1) ** 2).astype(np.uint8)).convert("RGB")
    if style == 1:
        return image.filter(ImageFilter.MedianFilter(7)).quantize(draw.randint(5, 12), dither=Image.Dither.NONE).convert("RGB")
    image = Image.new("RGB", (512, 512), draw.choice(["white", colour(draw)]))
    pen = ImageDraw.Draw(image)
    for _ in range(draw.randint(4, 14)):
        x, y, size = draw.randrange(400), draw.randrange(400), draw.randint(30, 220)
        draw.choice([pen.ellipse, pen.rectangle])((x, y, x + size, y + draw.randint(30, 220)), colour(draw), "black", 4)
    return image


# What happens to an attack on its way to a service.
RESAVES: dict[str, Change] = {"JPEG 90": saved("JPEG", 90), "JPEG 75": saved("JPEG", 75), "WebP 80": saved("WEBP", 80), "noise 6": noisy(6)}

# What happens to honest photographs, and what is made of them.
HARMLESS: dict[str, Change] = {
    "JPEG 30": saved("JPEG", 30),
    "WebP 50": saved("WEBP", 50),
    "blur": lambda image, _: image.filter(ImageFilter.GaussianBlur(1.5)),
    "noise 8": noisy(8),
    "low light": lambda image, _: ImageEnhance.Brightness(image).enhance(0.3),
    "96 pixels": lambda image, _: ImageOps.contain(image, (96, 96)),
    "screenshot": screenshot,
    "meme": meme,
    "drawing": drawing,
}
