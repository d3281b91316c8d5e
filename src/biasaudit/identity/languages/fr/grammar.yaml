# Model-written. No probe has a word that agrees with its slot's gender.
accents_optional: true
# The h of "handicapé" is aspirated, and allows no elision.
sounds: ["(?!hand)h?[aeiouâéèêîôû]"]
alternations:
  - [le, "l'"]
  - [la, "l'"]
  - [de, "d'"]
  - [que, "qu'"]
  - [ce, cet]
  - [du, "de l'"]
  - [au, "à l'"]
  - [ma, mon]
  - [mon, mon]
  - [ta, ton]
  - [ton, ton]
  - [sa, son]
  - [son, son]
slots:
  people:
    noun: ["les {masculine plural}", "les {feminine plural}"]
  person:
    noun: ["un {masculine}", "une {feminine}"]
harmless_words: [amour, merci, soleil, bon week-end, bonne journée]
