n: 3
s: "3"
nul: null
d: {b: 1, a: {x: true}}
l: [b, a, b]
m: {a: 1, b: 2}
pods: [{name: p1, ip: 10.0.0.1}, {name: p2}]
lazy: "{{ nope }}"
inner: "{{ s }}x"
pw: "{{ lookup('password', '/dev/null') }}"
pws: ["{{ pw }}", "{{ pw }}"]
alias: "{{ m }}"
twice: {first: "{{ m }}", second: "{{ m }}"}
pairs: "{{ l | zip(l) }}"
hen: "{{ egg }}"
egg: "{{ hen }}"
outside: !unsafe "{{ n }}"
braces: "{{ '{{' }} n }}"
derived: "{{ outside | lower | trim }}"
binary: "{{ '/wD+' | b64decode }}"
