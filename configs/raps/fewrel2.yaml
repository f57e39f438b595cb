# FewRel 2.0: trained on Wikipedia and validated on PubMed, with relation names only.
# raps train --config fewrel2
extends: fewrel
data: { validation: "fewrel:val_pubmed.json", descriptions: false }
