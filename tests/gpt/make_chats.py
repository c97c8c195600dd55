"""Writes data/chats.json: chat templates, and what transformers renders with them.

`./dev bench reference` runs this.
"""

import json
from pathlib import Path

from transformers import PreTrainedTokenizerFast

DATA = Path(__file__).parent / "data"
SPECIAL_TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
CONVERSATIONS = [
    [("user", "Hello")],
    [("system", " Be brief.\n"), ("user", "\u00a0caf\u00e9 {{ x }}\u3000"), ("assistant", "")],
    [("user", "1 + 1?"), ("assistant", " 2 "), ("user", "Why?")],
]
TEMPLATES = [
    # One line, with a system message by default.
    "{% for turn in messages %}{% if loop.first and turn['role'] != 'system' %}"
    "{{ '<system>\nAnswer well.\n' }}{% endif %}{{'<' + turn['role'] + '>\n' + turn['content']}}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<assistant>\n' }}{% endif %}",
    # A block on each line.
    """{% for m in messages %}
    {% if m.role == 'user' %}
  {{ 'Q: ' + m.content | trim + eos_token }}
    {% elif m.role == "system" %}
{{ m.content.strip() }}
    {% else %}
A: {{ m.content }}
    {% endif %}
    {# a comment #}
    {% if loop.last and add_generation_prompt %}
A:
    {% endif %}
{% endfor %}
""",
    # A system message that is folded into the first turn, and roles that must alternate.
    """{%- if messages[0].role == 'system' -%}
    {%- set system = messages[0].content -%} {%- set turns = messages[1:] -%}
{%- else -%} {%- set system = false -%} {%- set turns = messages -%} {%- endif -%}
{%- for m in turns -%}
    {%- if (m.role == 'user') != (loop.index0 % 2 == 0) -%}
        {{- raise_exception('Roles must alternate') -}}
    {%- endif -%}
    {%- set text = system ~ '\\n' ~ m.content if loop.first and system != false else m.content -%}
    {{- bos_token + '[' + text + ']' if m.role in ['user', 'tool',] else text + eos_token -}}
{%- endfor -%}""",
    "a \n  {%+ if true +%}\n b {% endif %} \n{#- c -#} \n {#+ d +#}\n{{ 1 }}\n {{ 2 }}\r\nz\r\n\n",
    "{% set x = 1 %}{% for m in messages %}{{ x }}{% set x = x + loop.index %}{{ x }}"
    "{% for n in messages[:-1] %}{{ loop.length }}{% endfor %}{{ loop.index0 }}{% endfor %}{{ x }}",
    "{{ -7 % 3 }} {{ 7 % -3 }} {{ 5 - 2 - 1 }} {{ 1 < 1 }} {{ 1 <= 1 }} {{ 2 > 1 }} {{ 1 >= 2 }} "
    "{{ '' or 'b' }} {{ 0 and 1 }} {{ not 1 == 2 }} {{ true == 1 }} {{ none }} {{ 1 if false }} "
    "{{ messages | length }} {{ messages[-2:][0].content | length }} {{ messages[9] is defined }}",
    "{{ unknown }}{{ unknown is defined }} {{ tools is none }} {{ pad_token is not defined }} "
    "{{ 'ell' in messages[0].content }} {{ 'name' not in messages[0] }} {{ 1 is string }} "
    "{{ '}} %} \\' \\\" \\\\ \\t' }} { {{ [1, 'a'] == [true, 'a'] }} {{ messages[0].name }}{",
    # Tool calling, in branches that no conversation here takes.
    """{%- if tools is not none %}{{ tools | map(attribute='name') | unique | join('/') }}
{%- endif %}
{%- for m in messages %}
    {%- if 'calls' in m %}
        {%- for key, value in m.calls | dictsort %}{{ key.title() ~ range(2, 3) }}{% endfor %}
    {%- elif m.content is mapping or m.content is not iterable %}{{ m.content is callable }}
    {%- else %}{{ m.role }}={{ m.content | trim }};
    {%- endif %}
{%- endfor %}""",
    "{{ messages | tojson }} {{ messages[-1:] | tojson(indent=2) }} {{ [] | tojson(indent=4) }} "
    "{{ [1, none, true, '<\\\\u00AB\x1f\x7f/\"'] | tojson(indent = none) }}",
    "{{ ['a', 'b', 1] | reject('equalto', 'b') | join(', ') }} {{ unknown | join }} "
    "{{ [0, 'a', '', none] | select | list | length }} {{ unknown is iterable }} "
    "{% for x in [1, 'a', none] | reject('none') | select('string') %}{{ x }}{% endfor %} "
    "{{ messages[0] is mapping }} {{ 1 is iterable }} {{ 1 is equalto(1 == 1) }} "
    "{{ strftime_now is defined }} {{ not range }} {{ strftime_now('100%%') }}",
]


def main() -> None:
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=str(DATA / "tiny/tokenizer.json"), **SPECIAL_TOKENS
    )
    chats = [[{"role": role, "content": text} for role, text in turns] for turns in CONVERSATIONS]
    cases = [
        {
            "config": {"chat_template": template, **SPECIAL_TOKENS},
            # For each conversation, without and with the generation prompt.
            "texts": [
                tokenizer.apply_chat_template(
                    chat, chat_template=template, tokenize=False, add_generation_prompt=prompt
                )
                for chat in chats
                for prompt in (False, True)
            ],
        }
        for template in TEMPLATES
    ]
    text = json.dumps({"conversations": chats, "cases": cases}, indent=1)
    (DATA / "chats.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
