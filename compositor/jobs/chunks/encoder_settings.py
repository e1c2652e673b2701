"""Translation of a job's options into the settings of the video encoder."""

from compositor.media.encode.video_encoder import EncoderSettings
from compositor.render.output_format import OutputFormat


def build_encoder_settings(output_format: OutputFormat, thread_count: int) -> EncoderSettings:
    """Return the settings that encode `output_format` on `thread_count` threads."""
    options = output_format.options
    return EncoderSettings(
        encoder=options.encoder,
        size=output_format.size,
        pixel_aspect_ratio=output_format.pixel_aspect_ratio,
        frame_format=output_format.pixel_format,
        color_tags=output_format.source.normalizer.color_tags,
        crf=options.crf,
        speed_preset=options.encoder_speed,
        thread_count=thread_count,
    )
