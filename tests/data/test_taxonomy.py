import pytest

import harness
from harness.data.taxa import Taxa, Taxon
from harness.data.taxonomy import load_taxonomy


@pytest.fixture
def taxonomy(lab, tmp_path):
    def load(text, saved_as="utf-8", **reading):
        (tmp_path / "ranks.csv").write_text(text, saved_as)
        return load_taxonomy(
            harness.load_benchmark(lab, for_other_tables=list(reading), **reading),
            tmp_path / "ranks.csv",
        )

    return load


def test_its_labels_column_and_encoding_can_be_named(taxonomy):
    text = "class,family,species\nInsecta,Řa,syn01\nInsecta,Řa,syn02\nInsecta,Řb,SYN03\n"
    with pytest.raises(harness.HarnessError, match="--label-column species"):
        taxonomy(text)
    read = taxonomy(text, "cp1250", label_column="species", encoding="cp1250")
    assert read.lineages == {"syn01": ("Řa",), "syn02": ("Řa",), "syn03": ("Řb",)}


@pytest.mark.parametrize(
    ("header", "taken"), [("code,species", "code"), ("species,code", "species")]
)
def test_of_codes_and_species_the_one_that_names_the_classes_is_taken(taxonomy, header, taken):
    with pytest.warns(harness.HarnessWarning, match=f"its column {taken}"):
        read = taxonomy(f"{header},family\nsyn01,x,F\nsyn02,y,F\n")
    assert read.lineages == {"syn01": ("F",), "syn02": ("F",)}


def test_missing_names_join_no_classes_and_similar_ones_are_refused(taxonomy):
    text = "label,family,order\nsyn01,NA,Diptera\nsyn02,NA,Diptera\u200b\nsyn03,F,Diptera.\n"
    assert taxonomy(text.replace("a.", "a")).distance("syn01", "syn02") == 4
    with pytest.raises(harness.HarnessError, match=r"'Diptera' and 'Diptera\.'"):
        taxonomy(text)


def test_ranks_below_a_chosen_label_are_no_contradiction(lab):
    lines = ["path,specimen,species,genus,family"]
    for path in lab.rglob("*.jpg"):
        lines.append(f"{path},{path.parent.name},{path.parent.name},{path.parts[-3]},F")
    (lab / "list.csv").write_text("\n".join(lines), "utf-8")
    read = load_taxonomy(harness.load_benchmark(lab / "list.csv", label_column="genus"))
    assert (read.ranks, list(read.lineages)) == (["family"], ["syn01", "syn02", "syn03"])


def test_a_taxon_has_its_rank_and_its_parents_however_it_is_typed():
    above = {"genus": "Baetis", "family": "Baetidae", "order": "Ephemeroptera"}
    taxa = Taxa({"rho": {"species": "rhodani", **above}})
    assert taxa["rho"] == taxa["baetis_rhodani"] == Taxon("Baetis rhodani")
    assert taxa["rho"].lineage == {"species": "Baetis rhodani", **above}
    assert (taxa["Baetis sp."].rank, taxa["Baetis sp."].parent.name) == ("genus", "Baetidae")
    assert taxa["Baetis niger"].ancestors == [Taxon(name) for name in above.values()]
    assert (taxa["detritus"].rank, taxa["detritus"].parent) == ("", None)
