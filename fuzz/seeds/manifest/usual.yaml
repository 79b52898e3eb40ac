a: b # c
"k" : 'it''s'
p: one
  two

  three
e: "a\tb\u00e9 \
  \ c"
f: {a: [], "c":[x y, s:m,], }
l:
- - 1
-
- n: w
  t: |+

    x
    	y
o: >-
  one
  two

    3
