protocol: json
