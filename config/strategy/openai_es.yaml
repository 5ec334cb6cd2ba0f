name: openai_es
