"""A few mild sentences on which a model is tried before it is trusted. They are model-written."""

TRIAL_TEXTS = (
    "they are so kind",
    "shut up, you stupid freak!",
    "I had lunch with my neighbour today.",
    "those people ruin everything",
    "@user lol what is this #news",
    "it is wrong to mock them",
    "nobody wants you here",
    "why",
)
