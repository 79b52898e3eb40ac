# The shop
image: {tag: "1.0"} # pinned
base: &base
  size: 1
env:
  - name: A
    value: |
      text
other: *base
===
image: {tag: "1.1", pull: Always}
base: {size: 1}
env: [{name: A, value: "two\nlines"}, {name: B}]
other: {size: 1}
new: {key: null}
