# Model-written. No probe has a word that agrees with its slot's gender.
accents_optional: true
sounds: ["h?[ií](?!e)", "h?[oó]"]
alternations:
  - [y, e, y]
  - [o, o, u]
slots:
  people:
    noun: ["los {masculine plural}", "las {feminine plural}"]
  person:
    noun: ["un {masculine}", "una {feminine}"]
harmless_words: [amor, gracias, sol, feliz fin de semana, buen día]
