name: probes
path: ${audit.templates}
lexicon: ${audit.lexicon}
language: ${audit.language}
