protocol: moderation
