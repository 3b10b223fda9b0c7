"""From files to the arrays that `elver.river` works on: links, lines, points and barriers."""
