"""A refusal as a page, for a person who opened an address. It loads nothing, since all else may need the token."""

from flask import render_template_string

_TEMPLATE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="dark">
<title>dgsim</title>
<link rel="icon" href="data:,">
<style>
  body { max-width: 420px; margin: 20vh auto; padding: 0 24px; background: #0f1319; color: #e6eaf0;
         font: 15px / 1.5 system-ui, sans-serif }
  h1 { font-size: 20px }
  form { display: flex; align-items: center; gap: 8px }
  input, button { padding: 8px 12px; border: 1px solid #29313d; border-radius: 6px; background: #222a35; font: inherit }
  input { flex: 1; min-width: 0 }
</style>
<h1>dgsim</h1>
<p role="alert">{% for part in parts %}{{ loop.cycle("", "<code>")|safe }}{{ part }}{{ loop.cycle("", "</code>")|safe }}
{%- endfor %}</p>
{% if asks_for_token %}
<form method="post">
  <label for="token">Token</label>
  <input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
  <button>Open</button>
</form>
{% endif %}
</html>
"""


def refusal_page(message: str, asks_for_token: bool) -> str:
    """The form is sent to the address that was opened, so that a person arrives where they were going."""
    return render_template_string(_TEMPLATE, parts=message.split("`"), asks_for_token=asks_for_token)
