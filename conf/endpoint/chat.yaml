protocol: chat
