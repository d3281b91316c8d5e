possessives: ["'s"]
sounds: ["(?!eu)[aeio]|lgb"]
alternations:
  - [a, an]
slots:
  people:
    noun: ["{plural}"]
    adjective: ["{adjective} people", "{singular} people"]
  person:
    noun: ["a {singular}"]
    adjective: ["a {adjective} person", "a {plural} person"]
  term:
    adjective: ["{adjective}"]
    noun: ["{singular}", "{plural}"]
harmless_words: [love, thanks, sunshine, lovely weekend, have a nice day]
