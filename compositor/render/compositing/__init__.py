"""The stateless last step: warp, color transform and alpha blend."""
