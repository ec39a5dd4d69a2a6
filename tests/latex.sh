#!/bin/bash
# Compiles every table that the program writes in a float of the class `article`, and includes the PDFs of `figure`.
# Needs pdflatex with booktabs, and pdffonts. Usage: latex.sh MOONBAYES
set -euo pipefail
moonbayes=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

{
    "$moonbayes" study run
    "$moonbayes" history run
    "$moonbayes" lemma run --members 1 --length 50
    "$moonbayes" llc run --calibrate
    "$moonbayes" export run nets.safetensors
    "$moonbayes" judge run {one,two,"VI σ Ω ℓ₂","Müller Łąka","名前 Имя",a_long_name}=nets.safetensors
    for seed in 0 1; do "$moonbayes" judge "split$seed" --data diabetes --hidden none --set data.test=0.1 --set data.seed=$seed; done
    "$moonbayes" scoreboard splits split0 split1
    "$moonbayes" sweep models --only smc --data linear --set data.n=64 --grid network.hidden=none,2
    "$moonbayes" study wide --config quick --data iris3 -k 7 --set tempering.spectral=shared
    "$moonbayes" sweep grid --config quick --grid sgd.lr=0.01,0.03 --grid 'network.hidden=[4],[4,4]'
    "$moonbayes" wells wells
} >/dev/null 2>&1

mapfile -t tables < <(find . -name '*.tex' -not -path '*/cells/*')
test "${#tables[@]}" -ge 10
for table in "${tables[@]}"; do
    printf '\\documentclass{article}\\usepackage{booktabs,graphicx}\\begin{document}\\begin{table}\\caption{A line.}\\input{%s}\\end{table}\\end{document}\n' "$table" >page.tex
    if ! pdflatex -halt-on-error -interaction=nonstopmode page.tex >page.out || grep -E 'Overfull|Float too large' page.out; then
        tail page.out
        echo "$table does not compile, or does not fit" && false
    fi
done
for which in fig3 fig4a fig4b; do
    "$moonbayes" figure "$which" run -o figure.pdf --quiet
    pdffonts figure.pdf | grep --quiet 'DejaVuSans.* yes yes yes'
    printf '%s\n' '\documentclass{article}\usepackage{graphicx}\begin{document}\includegraphics{figure}\end{document}' >page.tex
    pdflatex -halt-on-error -interaction=nonstopmode page.tex >page.out
done
echo "${#tables[@]} tables compile and fit the page."
