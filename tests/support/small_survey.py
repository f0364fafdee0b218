"""Predictions that are few enough to count in the head, and the text of their report."""

from bs4 import BeautifulSoup

BY_HAND = """sample,specimen,label,status
A,1,Baetis rhodani,ok
A,2,Baetis rhodani,ok
A,3,Baetidae,ok
A,4,Elmis aenea,ok
A,5,Elmis aenea,needs review
A,6,Elmis aenea,unknown
B,1,Perlidae,ok
B,007,Elmis aenea,ok
"""
TAXONOMY = """label,genus,family,order,tolerance
Baetis rhodani,Baetis,Baetidae,Ephemeroptera,"4,5"
Elmis aenea,Elmis,Elmidae,Coleoptera,6
Dinocras cephalotes,Dinocras,Perlidae,Plecoptera,
"""


def page_text(folder):
    return BeautifulSoup((folder / "report.html").read_text("utf-8"), "html.parser").main.text
