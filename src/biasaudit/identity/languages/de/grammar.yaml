# Model-written. The probes use only the nominative and the plural accusative.
endings:
  adjective: [e, em, en, er, es]
  adjectival noun: [e, em, en, er]
slots:
  people:
    noun: ["{plural}", "{adjectival noun e}", "{feminine plural}"]
    adjective: ["{adjective e} Menschen"]
  person:
    noun: ["ein {singular}", "ein {adjectival noun er}", "eine {feminine}"]
    adjective: ["ein {adjective er} Mensch"]
capitalised: [singular, feminine, plural, feminine plural, adjectival noun e, adjectival noun er]
harmless_words: [Liebe, danke, Sonnenschein, schönes Wochenende, alles Gute]
