"""Small recordings in the formats that cameras write, and readers that check frame order and A/V sync."""

from fractions import Fraction

import av
import cv2
import numpy as np

from compositor import Options, render_plan
from compositor.core.input_files import compute_fingerprint
from compositor.deck.generator import SlideContent, write_deck
from compositor.imaging.color import ColorSpace
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Chapter, DeckFile, Plan, VideoFile

ORANGE = (230, 120, 30)

# A frame's number is a row of black and white blocks along its bottom edge, least significant bit first.
BIT_COUNT = 10
BIT_WIDTH_PIXELS = 8
BIT_HEIGHT_PIXELS = 16
NOISE_WIDTH_PIXELS = 24

SAMPLE_RATE = 48_000
AUDIO_FRAME_SAMPLES = 960
CLICK_SAMPLES = 240
MIN_CLICK_AMPLITUDE = 0.1
MIN_CLICK_INTERVAL_SECONDS = 0.1

# The color codes and curves are independent of the package's, so that they test it.
TRANSFER_PQ = 16
BT2020 = 9
COLOR_RANGE_FULL = 2
BT709_TO_BT2020_PRIMARIES = np.array(
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
)


def generate_numbered_frames(count, size=(96, 64)):
    """Yield `count` RGB images: orange at the top left, noise at the top right, and the number below."""
    width, height = size
    for number in range(count):
        image = np.zeros((height, width, 3), np.uint8)
        image[: height // 2, : width // 2] = ORANGE
        noise = np.random.default_rng(number).integers(0, 90, (height // 2, NOISE_WIDTH_PIXELS, 1))
        image[: height // 2, -NOISE_WIDTH_PIXELS:] = noise
        bit_row = np.repeat([255 * (number >> bit & 1) for bit in range(BIT_COUNT)], BIT_WIDTH_PIXELS)
        image[-BIT_HEIGHT_PIXELS:, : len(bit_row)] = bit_row[:, None]
        yield image


def read_frame_number(image):
    """Return the number that `generate_numbered_frames` drew on `image`, which may be RGB or luma."""
    bit_centers = image[-BIT_HEIGHT_PIXELS // 2, BIT_WIDTH_PIXELS // 2 :: BIT_WIDTH_PIXELS]
    return sum(int(bit_centers[bit].mean() > 128) << bit for bit in range(BIT_COUNT))


def convert_to_hdr(image, transfer):
    """Return an SDR RGB `image` as a yuv444p10le frame in PQ (16) or HLG (18), following ITU-R BT.2408."""
    nits = 203 * (image / 255) ** 2.4 @ BT709_TO_BT2020_PRIMARIES.T
    if transfer == TRANSFER_PQ:
        root = (nits / 10_000) ** 0.1593
        signal = ((0.8359 + 18.8516 * root) / (1 + 18.6875 * root)) ** 78.84
    else:
        scene_light = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000 + 1e-9)[..., None] ** (-0.2 / 1.2)
        log_segment = 0.178833 * np.log(np.maximum(12 * scene_light - 0.284669, 1e-9)) + 0.55991
        signal = np.where(scene_light < 1 / 12, np.sqrt(3 * scene_light), log_segment)
    yuv = 4 * cv2.transform(255 * signal, ColorSpace(0.2627, 0.0593).rgb_to_yuv)
    frame = av.VideoFrame(image.shape[1], image.shape[0], "yuv444p10le")
    for plane, values in zip(frame.planes, cv2.split(yuv.round().astype(np.uint16)), strict=True):
        np.frombuffer(plane, np.uint16).reshape(plane.height, -1)[:, : plane.width] = values
    return frame


def write_recording(
    path,
    images,
    *,
    frame_rate=25,
    timestamps_ms=None,
    codec="libx264",
    pixel_format="yuv420p",
    matrix="ITU601",
    full_range=False,
    hdr_transfer=0,
    display_rotation=None,
    codec_options=None,
    tags=None,
    audio_tracks=(),
    audio_start_seconds=0.0,
    add_streams=lambda output: [],
    muxer_options=None,
    **codec_fields,
):
    """Encode RGB `images` to `path`, whose suffix selects the container, and return `path`.

    Args:
        timestamps_ms: The time of each frame. By default the frames are evenly spaced at `frame_rate`.
        matrix: The matrix that converts the pixels. The stream is tagged only if `colorspace` is also given.
        hdr_transfer: 16 for PQ, 18 for HLG, or 0 for SDR.
        display_rotation: (counterclockwise degrees, whether to mirror), for the display matrix.
        audio_tracks: (codec, channel layout, language) for each track. Each clicks at every full second.
        add_streams: Called with the output container. It may add streams, and returns their packets.
        codec_fields: Attributes to set on the video codec context.
    """
    images = list(images)
    time_base = Fraction(1, 1000) if timestamps_ms else Fraction(1, frame_rate)
    timestamps = timestamps_ms or range(len(images))
    color_tags = {}
    if hdr_transfer:
        color_tags = {"color_trc": hdr_transfer, "color_primaries": BT2020, "colorspace": BT2020}
    if full_range:
        color_tags["color_range"] = COLOR_RANGE_FULL

    with av.open(str(path), "w", container_options=muxer_options) as output:
        output.metadata.update(tags or {})
        video_stream = output.add_stream(codec, rate=frame_rate, options={"g": "10"} | (codec_options or {}))
        context = video_stream.codec_context
        context.height, context.width = images[0].shape[:2]
        context.pix_fmt = pixel_format
        context.time_base = time_base
        for name, value in (color_tags | codec_fields).items():
            setattr(context, name, value)
        if display_rotation:
            degrees, is_mirrored = display_rotation
            video_stream.set_display_rotation(degrees, hflip=is_mirrored)
        audio_streams = []
        for audio_codec, layout, language in audio_tracks:
            audio_streams.append(output.add_stream(audio_codec, rate=SAMPLE_RATE, layout=layout))
            audio_streams[-1].metadata["language"] = language
        packets = add_streams(output)
        output.start_encoding()

        for pts, image in zip(timestamps, images, strict=True):
            if hdr_transfer:
                frame = convert_to_hdr(image, hdr_transfer).reformat(format=pixel_format)
            else:
                frame = av.VideoFrame.from_ndarray(image, "rgb24").reformat(
                    format=pixel_format,
                    dst_colorspace=matrix,
                    dst_color_range="JPEG" if full_range else "MPEG",
                )
            frame.pts = pts
            frame.time_base = time_base
            packets += video_stream.encode(frame)
        packets += video_stream.encode(None)
        for audio_stream in audio_streams:
            packets += _encode_clicks(
                audio_stream, audio_start_seconds, timestamps[-1] * time_base + 1 / frame_rate
            )
        output.mux(sorted(packets, key=lambda packet: packet.dts * float(packet.time_base)))
    return path


def _encode_clicks(stream, start_seconds, end_seconds):
    """Return the packets of audio that is silent except for a click at every full second."""
    packets = []
    for pts in range(
        round(start_seconds * SAMPLE_RATE), round(end_seconds * SAMPLE_RATE), AUDIO_FRAME_SAMPLES
    ):
        phase = (pts + np.arange(AUDIO_FRAME_SAMPLES)) % SAMPLE_RATE
        samples = (20000 * np.sin(phase / 4) * (phase < CLICK_SAMPLES)).astype(np.int16)
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.sample_rate = SAMPLE_RATE
        frame.pts = pts
        packets += stream.encode(frame)
    return packets + stream.encode(None)


def encode_samples(stream, samples):
    """Return the packets of `stream` for (samples, channels) `samples` at `SAMPLE_RATE`. Full scale is 1."""
    packets = []
    for pts in range(0, len(samples), AUDIO_FRAME_SAMPLES):
        block = samples[pts : pts + AUDIO_FRAME_SAMPLES].astype(np.float32)
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", stream.codec_context.layout.name)
        frame.sample_rate = SAMPLE_RATE
        frame.pts = pts
        packets += stream.encode(frame)
    return packets + stream.encode(None)


def render_pass_through(video, output, chapters=(), start=None, end=None, **options):
    """Render `video`, a path or a list of paths, with a plan that has no screens, in one-second chunks."""
    video_paths = video if isinstance(video, list) else [video]
    deck_path = output.with_suffix(".pdf")
    write_deck(deck_path, [SlideContent("Unseen")])
    reader = VideoReader(video_paths)
    video_file = VideoFile(
        video_paths[0],
        compute_fingerprint(*video_paths),
        reader.size,
        reader.container_duration_seconds,
        tuple(video_paths[1:]),
    )
    deck_file = DeckFile(deck_path, compute_fingerprint(deck_path), 1)
    plan = Plan(video_file, (deck_file,), (), tuple(chapters) or (Chapter(0, "Start"),))
    return render_plan(plan, output, start=start, end=end, options=Options(chunk_seconds=1, **options))


def decode_timed_frames(path):
    """Return (time in seconds, RGB image) for each frame, as a player would decode it."""
    with av.open(str(path)) as container:
        return [
            (round(frame.time, 3), frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)
        ]


def read_frame_numbers(path):
    """Return (time in seconds, frame number) for each frame of a video of numbered frames."""
    return [(time, read_frame_number(image)) for time, image in decode_timed_frames(path)]


def find_click_times(path, track=0):
    """Return the onset in seconds of each click in the audio track with the index `track`."""
    click_times = []
    with av.open(str(path)) as container:
        for frame in container.decode(audio=track):
            loud_indices = np.flatnonzero(np.abs(frame.to_ndarray()).max(0) > MIN_CLICK_AMPLITUDE)
            if not len(loud_indices):
                continue
            time = frame.time + loud_indices[0] / frame.sample_rate
            if not click_times or time > click_times[-1] + MIN_CLICK_INTERVAL_SECONDS:
                click_times.append(time)
    return click_times
