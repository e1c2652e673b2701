"""Rendering: a plan and a source frame in, an output frame out.

`frame_renderer` runs the per-frame pipeline. `layer_builder` makes each screen's `SlideLayer` from `warping`
and the matte, `compositing` blends it into the frame, and `presentation` grades and lays out the result.
"""
