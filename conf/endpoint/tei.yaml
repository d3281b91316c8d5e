protocol: tei
