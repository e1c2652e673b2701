"""The browser plan editor: a local HTTP server for one plan, and the client that it serves from `static/`.

A request passes from `server` to `session`, which applies `edits` to the `document` and responds with the
`view_model`. The server owns the plan; the client only displays it and sends edit commands.
"""
