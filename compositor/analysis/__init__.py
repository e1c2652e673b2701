"""Video and decks to screens, spans and chapters. Start at `pipeline.find_screens`.

Throughout this package, a `page` is an index into `DeckCollection.slides`, page coordinates run from 0 to 1,
and a cell is a small square of pixels for which one statistic is computed.
"""
