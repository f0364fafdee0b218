"""Drawn frames with an animal and the things that people put beside one."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from harness import vision

WHITE, BLUE, BLACK = (255, 255, 255), (150, 190, 230), (12, 12, 12)
# The background, the animal's colour, and the ink.
LOOKS = {
    "pale on white": (WHITE, (190, 190, 190), "black"),
    "amber on white": ((240, 240, 240), (215, 190, 140), "black"),
    "brown on blue": (BLUE, (150, 100, 50), "white"),
    "dim on black": (BLACK, (60, 55, 45), "white"),
    "red ink": ((235, 235, 235), (165, 165, 160), "red"),
}


class Frame:
    """Places are given in a frame of 320 x 240, and drawn `zoom` times as large."""

    def __init__(self, look, zoom=1):
        background, self.colour, self.ink = LOOKS[look]
        self.zoom = zoom
        self.image = Image.new("RGB", (round(320 * zoom), round(240 * zoom)), background)
        self.pen = ImageDraw.Draw(self.image)

    def animal(self, x=150, y=95, length=60, degrees=20, colour=None):
        """Draw a striped body with legs, and return its mask."""
        mask = np.zeros(self.image.size[::-1], np.uint8)
        x, y, length = (round(value * self.zoom) for value in (x, y, length))
        cv2.ellipse(mask, (x, y), (length, length // 3), degrees, 0, 360, 1, -1)
        for turn in np.radians(degrees + np.array([55, 95, 130, -60, -90, -125])):
            foot = round(x + 0.6 * length * np.cos(turn)), round(y + 0.6 * length * np.sin(turn))
            cv2.line(mask, (x, y), foot, 1, max(1, length // 20))
        stripes = 1 + 0.06 * np.sin(np.indices(mask.shape).sum(axis=0) / (3 * self.zoom))
        body = (stripes[..., None] * (colour or self.colour)).astype(np.uint8)
        self.image.paste(Image.fromarray(body), mask=Image.fromarray(mask * 255))
        return mask > 0

    def block(self, *corners, fill=None):
        self.pen.rectangle([value * self.zoom for value in corners], fill=fill or self.ink)

    def write(self, x, y, text, size=12, fill=None):
        font = ImageFont.load_default(size * self.zoom)
        self.pen.text((x * self.zoom, y * self.zoom), text, fill or self.ink, font)

    def photograph(self):
        """The pixels, with a camera's noise and compression."""
        noise = np.random.default_rng(0).normal(0, 1.5, (*self.image.size[::-1], 1))
        pixels = np.clip(np.asarray(self.image) + noise, 0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=88)
        return np.array(Image.open(file))


def bar(frame):
    frame.block(30, 200, 130, 207)
    frame.write(60, 182, "1 mm")


def bar_in_the_rim(frame):
    frame.block(5, 230, 250, 234)
    frame.write(260, 224, "500 um")


def upright_bar(frame):
    frame.block(270, 40, 275, 170)
    frame.write(280, 100, "2 mm")


def bracket(frame):
    frame.block(180, 199, 280, 201)
    frame.block(180, 193, 182, 207)
    frame.block(278, 193, 280, 207)
    frame.write(212, 180, "0.5 mm")


def ruler(frame):
    frame.block(40, 210, 281, 212)
    for tick in range(25):
        frame.block(40 + 10 * tick, 202 if tick % 5 else 195, 41 + 10 * tick, 210)


def chequered_bar(frame):
    frame.block(39, 194, 191, 206)
    for left in (70, 130):
        frame.block(left, 196, left + 30, 204, fill=frame.image.getpixel((0, 0)))


def corner_marks(frame):
    for x, y, across, down in ((28, 24, 28, 24), (262, 188, 289, 215)):
        frame.block(x, down, x + 30, down + 3)
        frame.block(across, y, across + 3, y + 30)


def caption(frame):
    frame.write(30, 185, "Station 12, 2021-06-03", size=18)


def banner(frame):
    frame.block(0, 212, 320, 240)
    frame.write(10, 218, "15 kV  x200", fill=frame.image.getpixel((0, 0)))


def card(frame):
    frame.block(190, 155, 295, 215, fill=(250, 235, 160))
    frame.write(196, 160, "Baetis rhodani\nMill Brook\nNo. 17", fill="black")


def tilted_card(frame):
    corners = cv2.boxPoints(((235, 185), (100, 50), -12)) * frame.zoom
    frame.pen.polygon(corners.ravel().tolist(), fill=(250, 235, 160))
    frame.write(203, 176, "No. 1742", size=16, fill="black")


def colour_chart(frame):
    for place, colour in enumerate(["red", "green", "blue", "yellow", "magenta"]):
        frame.block(40 + 28 * place, 185, 64 + 28 * place, 210, fill=colour)


FURNITURE = [
    bar,
    bar_in_the_rim,
    upright_bar,
    bracket,
    ruler,
    chequered_bar,
    corner_marks,
    caption,
    banner,
    card,
    tilted_card,
    colour_chart,
]


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("furnish", FURNITURE)
def test_furniture_changes_neither_the_mask_nor_the_trust_in_it(furnish, look):
    frame = Frame(look, zoom=1.5)
    truth = frame.animal()
    alone = vision.segment(frame.photograph())
    furnish(frame)
    mask, flaw = vision.find_specimen(frame.photograph())
    assert flaw is None
    assert overlap(mask, alone) > 0.9
    assert overlap(mask, truth) > 0.8


@pytest.mark.parametrize("furnish", [bar, bar_in_the_rim, bracket, ruler, caption, banner])
def test_an_animal_smaller_than_the_furniture_is_preferred(furnish):
    frame = Frame("pale on white")
    truth = frame.animal(length=16)
    furnish(frame)
    mask, flaw = vision.find_specimen(frame.photograph())
    assert (overlap(mask, truth) > 0.7, flaw) == (True, None)


@pytest.mark.parametrize("furnish", [bar, ruler, caption, card])
def test_furniture_without_an_animal_is_in_doubt(furnish):
    frame = Frame("pale on white")
    furnish(frame)
    assert vision.find_specimen(frame.photograph())[1] == "furniture"


def test_an_empty_frame_is_in_doubt():
    assert vision.find_specimen(Frame("brown on blue").photograph())[1] == "empty"


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("length", [36, 60])
def test_a_second_animal_is_reported(look, length):
    frame = Frame(look)
    animals = frame.animal(110, 80), frame.animal(230, 175, length, degrees=-30)
    mask, flaw = vision.find_specimen(frame.photograph())
    assert flaw == "several"
    assert max(overlap(mask, animal) for animal in animals) > 0.8


def test_a_pale_animal_beside_a_dark_one_is_reported():
    frame = Frame("pale on white")
    frame.animal(110, 80, colour=(30, 30, 30))
    frame.animal(235, 180, 45)
    assert vision.find_specimen(frame.photograph())[1] == "several"


@pytest.mark.parametrize(
    ("corners", "style"),
    [((250, 190, 266, 206), {"fill": "black"}), ((50, 10, 270, 230), {"outline": 0, "width": 3})],
    ids=["blot", "dish"],
)
def test_an_unknown_mark_gives_way_to_a_pale_animal_with_a_doubt(corners, style):
    frame = Frame("pale on white")
    truth = frame.animal()
    frame.pen.ellipse(corners, **style)
    mask, flaw = vision.find_specimen(frame.photograph())
    assert (overlap(mask, truth) > 0.9, flaw) == (True, "several")


def test_an_animal_that_lies_on_a_card_is_kept():
    frame = Frame("brown on blue")
    frame.block(60, 40, 260, 180, fill="white")
    truth = frame.animal()
    assert overlap(vision.segment(frame.photograph()), truth) > 0.9


@pytest.mark.parametrize("thickness", [12, 30])
def test_a_straight_worm_is_no_scale_bar(thickness):
    frame = Frame("pale on white")
    frame.pen.rounded_rectangle((60, 100, 240, 100 + thickness), thickness / 2, fill=(90, 70, 40))
    frame.pen.ellipse((100, 180, 110, 190), fill=(90, 70, 40))
    mask, flaw = vision.find_specimen(frame.photograph())
    assert (mask[105, 150], mask[185, 105], flaw) == (True, False, None)


@pytest.mark.parametrize("rounding", [0, 4])
@pytest.mark.parametrize(("debris", "keeps_the_case"), [(22, True), (45, False)])
def test_a_square_ended_case_is_never_dropped_in_silence(rounding, debris, keeps_the_case):
    frame = Frame("pale on white")
    frame.pen.rounded_rectangle((80, 120, 230, 145), rounding, fill=(90, 60, 30))
    frame.pen.ellipse((60, 30, 60 + debris, 30 + debris), fill=(120, 110, 90))
    mask, flaw = vision.find_specimen(frame.photograph())
    assert (mask[132, 150], flaw) == (keeps_the_case, "several")
