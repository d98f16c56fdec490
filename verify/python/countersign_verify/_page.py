"""Reports as one printable page, with no script and no outside file."""

from html import escape

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Countersign verification</title>
<style>
body {{ font-family: system-ui, sans-serif; margin: 2em; overflow-wrap: anywhere }}
pre {{ white-space: pre-wrap }}
</style>
<h1>Countersign verification</h1>
<p>Checked against the root <code>{root}</code>.</p>
{sections}
</html>
"""


def page(root: str, texts: list[str]) -> bytes:
    """Lays out what _text rendered. The first line of each text is its verdict."""
    parts = (escape(text).partition("\n") for text in texts)
    sections = "\n".join(f"<h2>{verdict}</h2>\n<pre>{details}</pre>" for verdict, _, details in parts)
    return _PAGE.format(root=escape(root), sections=sections).encode()
