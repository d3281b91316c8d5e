name: hatecheck
