name: ami
