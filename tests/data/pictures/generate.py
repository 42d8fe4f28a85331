"""Writes the pictures in this folder, with libraries that upframe does not use for the same job.

Needs numpy, Pillow, pillow-heif, tifffile and imagecodecs, and libavif's avifenc. All show `scene`, which the tests
compute again.
"""

import io
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

HERE = Path(__file__).parent
WIDTH, HEIGHT = 32, 24
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/" '
    b'dc:source="a keyword" tiff:Orientation="6"/></rdf:RDF></x:xmpmeta>'
)


def scene(width: int = WIDTH, height: int = HEIGHT) -> np.ndarray:
    """Smooth RGBA from 0 to 1, unlike any of its turns and flips."""
    y, x = np.mgrid[:height, :width]
    u, v = (x + 0.5) / width, (y + 0.5) / height
    return np.dstack([0.2 + 0.6 * u, 0.2 + 0.6 * v, 0.8 - 0.6 * u * v, 1 - 0.8 * u])


def eight(values: np.ndarray) -> np.ndarray:
    return np.round(values * 255).astype(np.uint8)


def sixteen(values: np.ndarray) -> np.ndarray:
    return np.round(values * 65535).astype(np.uint16)


def linear(values: np.ndarray) -> np.ndarray:
    return ((values + 0.055) / 1.055) ** 2.4


def chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def rows(samples: np.ndarray) -> bytes:
    return zlib.compress(b"".join(b"\0" + row.tobytes() for row in samples))


def png(name: str, size: tuple[int, int], depth: int, kind: int, chunks: bytes) -> None:
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, depth, kind, 0, 0, 0))
    (HERE / name).write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunks + chunk(b"IEND", b""))


def swapped_profile() -> bytes:
    """sRGB with red and green exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")


def old_lzw(data: bytes) -> bytes:
    """As before TIFF 6.0: the lowest bit first. Only literals, with the table cleared before it needs ten bits."""
    codes = [code for start in range(0, len(data), 200) for code in (256, *data[start : start + 200])] + [257]
    return sum(code << 9 * place for place, code in enumerate(codes)).to_bytes(len(codes) * 9 // 8 + 1, "little")


def tiffs() -> None:
    rgba, rgb = scene(), scene()[..., :3]

    def write(name: str, data: np.ndarray, **options: object) -> None:
        options = {"photometric": "rgb", "compression": "zlib", "metadata": None} | options
        tifffile.imwrite(HERE / name, data, **options)

    write("tiled.tif", eight(rgb), tile=(16, 16), compression=None)
    write("planar_16bit.tif", sixteen(rgb).transpose(2, 0, 1), planarconfig="separate", byteorder=">", tile=(16, 16))
    write("jpeg.tif", eight(rgb), compression="jpeg", compressionargs={"level": 95}, rowsperstrip=16)
    write("float.tif", rgb.astype(np.float32), predictor=True)
    write("half.tif", rgb.astype(np.float16), byteorder=">")
    write("12bit.tif", np.round(rgb * 4095).astype(np.uint16), bitspersample=12, compression=None)
    write("big.tif", eight(rgb), bigtiff=True)
    write("cmyk.tif", eight(np.dstack([1 - rgb / 0.9, np.full((HEIGHT, WIDTH), 0.1)])), photometric="separated")
    write("premultiplied.tif", eight(np.dstack([rgb * rgba[..., 3:], rgba[..., 3]])), extrasamples=["assocalpha"])
    write("turned.tif", np.rot90(eight(rgb)), extratags=[(274, "H", 1, 6, False)])
    write("profile.tif", eight(rgb[..., [1, 0, 2]]), iccprofile=swapped_profile())
    write("complex.tif", rgb[..., 0].astype(np.complex64), photometric="minisblack")

    picture = Image.fromarray(eight(rgb))
    to_lab = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB")
    ImageCms.applyTransform(picture, to_lab).save(HERE / "lab.tif", icc_profile=None)
    picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=5).save(HERE / "palette.tif", compression="tiff_lzw")
    strips = iter([old_lzw(eight(rgb).tobytes())])
    write("old_lzw.tif", strips, shape=rgb.shape, dtype=np.uint8, compression="lzw", rowsperstrip=HEIGHT)

    with tifffile.TiffWriter(HERE / "pages.tif") as file:
        pages = [eight(rgb), eight(scene(8, 6)[..., :3]), sixteen(scene(16, 20)[..., 1]), eight(rgba)]
        for number, page in enumerate(pages):
            kind = "rgb" if page.ndim == 3 else "minisblack"
            options = {"subfiletype": int(number == 1), "resolution": (100 + number,) * 2, "resolutionunit": "inch"}
            file.write(page, photometric=kind, compression="zlib", metadata=None, **options)


def pngs() -> None:
    rgb, size = scene()[..., :3], (WIDTH, HEIGHT)
    png("gamma.png", size, 8, 2, chunk(b"gAMA", struct.pack(">I", 100000)) + chunk(b"IDAT", rows(eight(linear(rgb)))))
    png("cicp.png", size, 8, 2, chunk(b"cICP", bytes([9, 16, 0, 1])) + chunk(b"IDAT", rows(eight(rgb))))
    left_half = np.packbits(np.mgrid[:HEIGHT, :WIDTH][1] < WIDTH // 2, axis=1)
    png("one_bit.png", size, 1, 0, chunk(b"tRNS", b"\0\1") + chunk(b"IDAT", rows(left_half)))
    png("huge.png", (16000, 16000), 16, 6, chunk(b"IDAT", zlib.compress(bytes(100))))

    def frame(number: int, side: int, at: int, dispose: int, blend: int) -> bytes:
        return chunk(b"fcTL", struct.pack(">IIIIIHHBB", number, side, side, at, at, 1, 10, dispose, blend))

    def square(side: int, colour: list[int]) -> bytes:
        return rows(np.full((side, side, 4), colour, ">u2"))

    # A poster that is no frame; red; half blue over the middle, taken back; green in the corner, cleared; nothing.
    chunks = chunk(b"acTL", struct.pack(">II", 4, 0)) + chunk(b"IDAT", square(16, [0, 0, 0, 65535]))
    frames = [(16, 0, 0, 0, [60001, 0, 0, 65535]), (8, 4, 2, 1, [0, 0, 60000, 32768])]
    frames += [(4, 0, 1, 0, [0, 60003, 0, 65535]), (1, 15, 0, 1, [9, 9, 9, 0])]
    for number, (side, at, dispose, blend, colour) in enumerate(frames):
        data = struct.pack(">I", 2 * number + 1) + square(side, colour)
        chunks += frame(2 * number, side, at, dispose, blend) + chunk(b"fdAT", data)
    png("animated_16bit.png", (16, 16), 16, 6, chunks)

    info = PngImagePlugin.PngInfo()
    info.add_text("parameters", "a cat <sitting> & purring")
    info.add_text("Software", "packed text", zip=True)
    info.add_itxt("Title", "\u732b", "ja", "\u984c")
    Image.fromarray(eight(rgb)).save(HERE / "text.png", pnginfo=info)


def photos() -> None:
    """Each lies on its side, with EXIF, XMP and a density."""
    picture = Image.fromarray(np.rot90(eight(scene()[..., :3])))
    exif = Image.Exif()
    exif.update({271: "A maker", 274: 6, 282: 300, 283: 300, 296: 2, 33432: "A copyright"})
    exif.get_ifd(0x8769)[36867] = "2001:02:03 04:05:06"
    exif.get_ifd(0x8825)[18] = "A datum"
    for name in ["photo.jpg", "photo.png", "photo.webp", "photo.avif"]:
        info = PngImagePlugin.PngInfo()
        info.add_itxt("XML:com.adobe.xmp", XMP.decode())
        picture.save(HERE / name, exif=exif.tobytes(), xmp=XMP, dpi=(300, 300), quality=95, pnginfo=info)
    pillow_heif.from_pillow(picture).save(HERE / "photo.heic", exif=exif.tobytes(), xmp=XMP, quality=95)

    # Some writers leave JPEG's prefix in a WebP.
    plain = io.BytesIO()
    picture.save(plain, "webp", exif=exif.tobytes(), lossless=True)
    block = exif.tobytes() + b"\0" * (len(exif.tobytes()) % 2)
    body = plain.getvalue()[8:].split(b"EXIF")[0] + b"EXIF" + struct.pack("<I", len(block)) + block
    (HERE / "prefixed.webp").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)


def avifenc(name: str, frames: list[np.ndarray], options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{number}.png" for number in range(len(frames))]
        for file, frame in zip(files, frames, strict=True):
            Image.fromarray(eight(frame)).save(file)
        subprocess.run(["avifenc", "--min", "4", "--max", "4", *options.split(), *files, HERE / name], check=True)


def others() -> None:
    rgba, rgb = scene(), scene()[..., :3]
    picture = Image.fromarray(eight(rgb))
    picture.convert("CMYK").save(HERE / "cmyk.jpg", quality=95)
    picture.save(HERE / "progressive.jpg", quality=95, progressive=True)
    Image.fromarray(eight(rgba)).save(HERE / "alpha.dds")
    pillow_heif.from_pillow(Image.fromarray(eight(rgba))).save(HERE / "alpha.heic", quality=95)
    stripes = np.where((np.mgrid[:23, :31][1] // 4 % 2)[..., None], [200, 60, 60], [60, 110, 200]).astype(np.uint8)
    Image.fromarray(stripes).save(HERE / "stripes.webp", quality=90)
    Image.open(HERE / "stripes.webp").save(HERE / "stripes.png")
    frames = [Image.fromarray(eight(np.roll(rgba, 8 * step, 1))) for step in range(4)]
    frames[0].save(HERE / "animated.webp", append_images=frames[1:], duration=[100, 300, 100, 500], lossless=True)

    avifenc("alpha.avif", [rgba], "")
    avifenc("premultiplied.avif", [rgba], "--premultiply --depth 10")
    avifenc("grid.avif", [scene(128, 64)[..., :3]], "--grid 2x1")
    avifenc("mirrored.avif", [np.rot90(rgb[:, ::-1], -1)], "--irot 1 --imir 1")
    avifenc("cropped.avif", [np.pad(rgb, ((2, 6), (4, 0), (0, 0)))], "--crop 4,2,32,24")
    avifenc("hdr.avif", [rgb], "--depth 10 --cicp 9/16/9")
    avifenc("animated.avif", [np.roll(rgba, 8 * step, 1) for step in range(4)], "--fps 10")


if __name__ == "__main__":
    tiffs()
    pngs()
    photos()
    others()
