name: survey
