#!/bin/bash
# Compiles every table that the program writes on a page of the class `article`, and makes a PDF of every figure. Needs
# pdflatex with booktabs, and rsvg-convert. Usage: latex.sh MOONBAYES
set -euo pipefail
moonbayes=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

{
    "$moonbayes" study run
    "$moonbayes" history run
    "$moonbayes" lemma run --members 1 --length 50
    "$moonbayes" study wide --config quick --data iris3 -k 7 --set tempering.spectral=shared
    "$moonbayes" sweep grid --config quick --grid sgd.lr=0.01,0.03 --grid 'network.hidden=[4],[4,4]'
    "$moonbayes" wells wells
} >/dev/null 2>&1

mapfile -t tables < <(find . -name '*.tex' -not -path '*/cells/*')
test "${#tables[@]}" -ge 10
for table in "${tables[@]}"; do
    printf '\\documentclass{article}\\usepackage{booktabs,graphicx}\\begin{document}\\noindent\\input{%s}\\end{document}\n' "$table" >page.tex
    if ! pdflatex -halt-on-error -interaction=nonstopmode page.tex >page.out || grep Overfull page.out; then
        tail page.out
        echo "$table does not compile, or does not fit" && false
    fi
done
for figure in run/plots/*.svg; do rsvg-convert --format pdf --output figure.pdf "$figure"; done
echo "${#tables[@]} tables compile and fit the page."
