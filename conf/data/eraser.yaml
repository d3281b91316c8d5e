name: eraser
