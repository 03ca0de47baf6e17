import io
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from vlmcd.errors import VlmcdError
from vlmcd.images import MAX_BYTES, find_images, load_image, load_image_bytes

pillow_heif.register_heif_opener()

RED, GREEN, BLUE, WHITE = (220, 30, 30), (30, 200, 30), (30, 30, 220), (255, 255, 255)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def quadrants(width=96, height=64):
    picture = Image.new("RGB", (width, height), WHITE)
    picture.paste(RED, (0, 0, width // 2, height // 2))
    picture.paste(GREEN, (width // 2, 0, width, height // 2))
    picture.paste(BLUE, (0, height // 2, width // 2, height))
    return picture


def shows_quadrants(picture):
    spots = [(picture.width * x // 4, picture.height * y // 4) for y in (1, 3) for x in (1, 3)]
    return np.allclose([picture.getpixel(spot) for spot in spots], [RED, GREEN, BLUE, WHITE], atol=12)


def encoded(picture, file_format, **options):
    file = io.BytesIO()
    picture.save(file, file_format, **options)
    return file.getvalue()


def reloaded(picture, file_format, **options):
    return load_image_bytes(encoded(picture, file_format, **options), "picture")


def noise(width=40, height=30):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8))


def write_black_png(path, width, height):
    """An RGBA PNG, written row by row so that the test never holds its pixels."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    packer, row = zlib.compressobj(1), b"\0" + b"\0\0\0\xff" * width
    pixels = b"".join(packer.compress(row) for _ in range(height)) + packer.flush()
    header = struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "heic", "gif", "bmp", "tif", "ppm"])
def test_every_format_gives_rgb_without_metadata(tmp_path, suffix):
    quadrants().save(tmp_path / f"photo.{suffix}")
    picture = load_image(str(tmp_path / f"photo.{suffix}"))
    assert (picture.mode, picture.size, picture.info) == ("RGB", (96, 64), {})
    assert shows_quadrants(picture)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize(
    ("orientation", "stored_as"),
    [
        (2, Image.Transpose.FLIP_LEFT_RIGHT),
        (3, Image.Transpose.ROTATE_180),
        (4, Image.Transpose.FLIP_TOP_BOTTOM),
        (5, Image.Transpose.TRANSPOSE),
        (6, Image.Transpose.ROTATE_90),
        (7, Image.Transpose.TRANSVERSE),
        (8, Image.Transpose.ROTATE_270),
    ],
)
def test_rotation_is_applied_once(file_format, orientation, stored_as):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encoded(quadrants().transpose(stored_as), file_format, exif=exif.tobytes())
    for picture in (load_image_bytes(data, "photo"), load_image(Image.open(io.BytesIO(data)))):
        assert picture.size == (96, 64)
        assert shows_quadrants(picture)
        assert not picture.getexif()
        assert load_image(picture) == picture


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP"])
def test_damaged_metadata_is_ignored(file_format):
    assert shows_quadrants(reloaded(quadrants(), file_format, exif=b"Exif\0\0junk", icc_profile=b"junk"))


@pytest.mark.parametrize(
    ("mode", "colour", "options", "expected"),
    [
        ("RGBA", (0, 0, 0, 0), {}, WHITE),
        ("RGBA", (255, 0, 0, 128), {}, (255, 127, 127)),
        ("LA", (0, 0), {}, WHITE),
        ("P", (9, 9, 9), {"transparency": 0}, WHITE),
        ("RGB", (1, 2, 3), {"transparency": (1, 2, 3)}, WHITE),
        ("L", 7, {"transparency": 7}, WHITE),
        ("I;16", 700, {"transparency": 700}, WHITE),
        ("P", RED, {}, RED),
        ("L", 90, {}, (90, 90, 90)),
        ("1", 1, {}, WHITE),
        ("I;16", 100 * 257, {}, (100, 100, 100)),
    ],
)
def test_png_forms(mode, colour, options, expected):
    assert reloaded(Image.new(mode, (4, 4), colour), "PNG", **options).getpixel((0, 0)) == expected


@pytest.mark.parametrize(
    ("mode", "value", "file_format"),
    [("I;16B", 25700, "TIFF"), ("I", 25700, "PPM"), ("I", 100, "TIFF"), ("F", 100 / 255, "TIFF")],
)
def test_deep_grey_is_scaled_not_clipped(mode, value, file_format):
    assert reloaded(Image.new(mode, (4, 4), value), file_format).getpixel((0, 0)) == (100, 100, 100)


@pytest.mark.parametrize("file_format", ["JPEG", "TIFF"])
def test_cmyk(file_format):
    assert shows_quadrants(reloaded(quadrants().convert("CMYK"), file_format))


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_mode_in_memory(mode):
    picture = load_image(Image.new(mode, (3, 2)))
    assert (picture.mode, picture.size) == ("RGB", (3, 2))


def test_colour_profile_is_applied():
    red_and_green_swapped = SRGB.replace(b"rXYZ", b"@@@@").replace(b"gXYZ", b"rXYZ").replace(b"@@@@", b"gXYZ")
    picture = reloaded(Image.new("RGB", (4, 4), (200, 40, 10)), "PNG", icc_profile=red_and_green_swapped)
    assert picture.getpixel((0, 0)) == pytest.approx((40, 200, 10), abs=2)
    assert picture.info == {}


@pytest.mark.parametrize("options", [{}, {"icc_profile": SRGB}])
def test_clean_picture_keeps_its_decoded_pixels(options):
    data = encoded(noise(2048, 1100), "JPEG", **options)
    assert load_image_bytes(data, "photo").tobytes() == Image.open(io.BytesIO(data)).tobytes()


@pytest.mark.parametrize("file_format", ["GIF", "PNG", "WEBP", "TIFF"])
def test_animation_gives_its_first_frame(file_format):
    later = Image.new("RGB", (96, 64))
    assert shows_quadrants(reloaded(quadrants(), file_format, save_all=True, append_images=[later]))


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("size", "expected"), [((1, 1), (1, 1)), ((31, 4000), (16, 2048)), ((9000, 1), (2048, 1))]
)
def test_odd_sizes(file_format, size, expected):
    assert reloaded(Image.new("RGB", size), file_format).size == expected


@pytest.mark.parametrize("file_format", ["JPEG", "TIFF"])
def test_large_rotated_photo_is_reduced(file_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture = reloaded(quadrants(4501, 1501).transpose(Image.Transpose.ROTATE_90), file_format, exif=exif)
    assert picture.size == (2048, 683)
    assert shows_quadrants(picture)


def test_fine_stripes_average_to_grey_without_seams():
    stripes = Image.fromarray(np.tile(np.array([[True], [False]]), (600, 4200)))
    assert np.abs(np.asarray(load_image(stripes), dtype=int) - 128).max() <= 2


def test_the_callers_picture_is_left_alone():
    original = noise()
    original.info["comment"] = "mine"
    load_image(original).paste(RED, (0, 0, 9, 9))
    assert (original.tobytes(), original.info) == (noise().tobytes(), {"comment": "mine"})


@pytest.mark.parametrize(
    "data",
    [b"", b"text", encoded(noise(), "JPEG")[:900], encoded(noise(), "PNG")[:900], encoded(noise(), "EPS")],
    ids=["empty", "text", "cut-jpeg", "cut-png", "postscript"],
)
def test_damaged_file_is_named_without_its_folder(tmp_path, data):
    (tmp_path / "holiday.jpg").write_bytes(data)
    with pytest.raises(VlmcdError, match=r"^holiday\.jpg is damaged[^/\n]*\.$"):
        load_image(tmp_path / "holiday.jpg")


def test_things_that_are_not_picture_files(tmp_path):
    for source, message in [
        (tmp_path / "gone.png", "gone.png does not exist"),
        (tmp_path, "is not a file"),
        ("https://example.invalid/cat.png", "not fetched"),
        (None, "must be a path"),
        (Image.new("RGB", (0, 4)), "no pixels"),
        (Image.new("L", (1, 70_000)), "65,535 pixels on a side"),
    ]:
        with pytest.raises(VlmcdError, match=message):
            load_image(source)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(["JPEG", "PNG", "GIF", "WEBP", "BMP"]), st.integers(30, 600), st.integers(0, 255))
def test_a_changed_byte_gives_a_picture_or_a_refusal(file_format, position, value):
    data = bytearray(encoded(noise(), file_format))
    data[position] = value
    try:
        assert load_image_bytes(bytes(data), "photo").mode == "RGB"
    except VlmcdError as error:
        assert str(error).startswith("photo ")


def load_with_spare_memory(path, megabytes):
    script = f"""
import resource, sys, psutil
from vlmcd.images import VlmcdError, load_image
cap = psutil.Process().memory_info().vms + {megabytes} * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    print(load_image(sys.argv[1]).size)
except VlmcdError as error:
    print(error)
"""
    command = [sys.executable, "-c", script, path]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    return (result.stdout + result.stderr).strip()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces an address-space cap")
class TestUnderAMemoryCap:
    @pytest.mark.parametrize("side", [11_000, 60_000])
    def test_too_many_pixels(self, tmp_path, side):
        data = bytearray(encoded(noise(), "BMP"))
        data[18:26] = struct.pack("<ii", side, side)
        (tmp_path / "vast.bmp").write_bytes(data)
        message = load_with_spare_memory(tmp_path / "vast.bmp", 100)
        assert message == "vast.bmp is over the limit of 120 megapixels."

    def test_too_many_bytes(self, tmp_path):
        with (tmp_path / "heavy.png").open("wb") as file:
            file.truncate(MAX_BYTES + 1)
        assert load_with_spare_memory(tmp_path / "heavy.png", 20) == "heavy.png is over the limit of 40 MB."

    def test_fifty_megapixel_jpeg_is_never_decoded_in_full(self, tmp_path):
        Image.new("RGB", (8192, 6144), RED).save(tmp_path / "phone.jpg")
        assert load_with_spare_memory(tmp_path / "phone.jpg", 150) == "(2048, 1536)"

    def test_fifty_megapixel_png_is_held_only_once(self, tmp_path):
        write_black_png(tmp_path / "scan.png", 8192, 6144)
        assert load_with_spare_memory(tmp_path / "scan.png", 350) == "(2048, 1536)"
        assert "free memory" in load_with_spare_memory(tmp_path / "scan.png", 100)


def test_find_images(tmp_path):
    folder = tmp_path / ".cache"
    wanted = ["a.JPG", "b/c.heic", "b/d.Png", "e.png/f.webp"]
    for name in [*reversed(wanted), "._a.JPG", ".thumbs/g.jpg", "__MACOSX/b/c.heic", "notes.txt"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    assert find_images(folder) == [folder / name for name in wanted]
    with pytest.raises(VlmcdError, match="not a folder"):
        find_images(folder / "a.JPG")


def test_arrays_tensors_bytes_and_open_files_give_the_same_picture(tmp_path):
    import torch

    picture = quadrants()
    array, data = np.array(picture), encoded(picture, "PNG")
    tensor = torch.from_numpy(array).permute(2, 0, 1)
    picture.save(tmp_path / "a.png")
    with (tmp_path / "a.png").open("rb") as file:
        for source in (
            *(array, array / 255, array.astype(np.float32), array.astype(int), array.astype(np.uint16) * 257),
            *(np.asarray(picture.convert("RGBA")), tensor.numpy(), tensor.permute(1, 2, 0)),
            *(tensor, tensor[None], (tensor / 255).requires_grad_(), tensor.bfloat16()),
            *(data, bytearray(data), io.BytesIO(data), file, file, np.str_(tmp_path / "a.png")),
        ):
            assert load_image(source) == picture
    assert load_image(array[..., 0] > 99).getpixel((0, 0)) == WHITE
    assert load_image(torch.zeros(3, 5, 4)).size == (4, 5) and load_image(np.zeros((3, 5, 4))).size == (5, 3)


def test_arrays_and_files_that_are_in_doubt():
    array = np.asarray(quadrants()) / 255
    for source, message in [
        (array * 2 - 1, "before any normalising"),
        ((array - 0.45) / 0.22, "before any normalising"),
        (array * np.nan, "from nan"),
        (np.stack([array, array]), r"shape \(2, 64, 96, 3\) is not one picture"),
        (np.zeros((0, 4)), "not one picture"),
        (np.array([["a"]]), "real numbers"),
        (io.StringIO("text"), "binary mode"),
        (b"not a picture", "The picture is damaged"),
    ]:
        with pytest.raises(VlmcdError, match=message):
            load_image(source)
