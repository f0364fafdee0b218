import pytest

import harness
from harness.data.taxonomy import Taxonomy
from harness.data.taxonomy_tables import read_taxonomy
from harness.runs.studies.taxonomy import class_tree


@pytest.fixture
def read(tmp_path):
    def taxonomy(text, *names, saved_as="utf-8", **options):
        (tmp_path / "taxa.csv").write_text(text, saved_as)
        options = {name.replace("_", "-"): value for name, value in options.items()}
        return Taxonomy(read_taxonomy(tmp_path / "taxa.csv", names, options), names)

    return taxonomy


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("Baetis rhodani", "label,species,family\nBaetis rhodani,rhodani,Baetidae"),
        ("Baetis rhodani", "Genus,Species,Family\nBaetis,rhodani,Baetidae\nElmis,,Elmidae"),
        ("x1", "label,genus,species,family\nx1,Baetis,rhodani Lv.,Baetidae"),
        ("x1", "label,genus,species,family\nx1,Baetis,B. rhodani (Pictet),Baetidae"),
        ("x1", "label,genus,species name,family\nx1,Baetis,rhodani,Baetidae"),
        ("Baetis rhodani", "label,family\nBaetis niger,Baetidae\nPerla,Perlidae\nPerla,Other"),
        ("Baetis rhodani", "species,family\nBAETIS RHODANI,BAETIDAE"),
        ("Baetis rhodani larva", "label,genus,family\nBaetis sp.,Baetis,Baetidae"),
        ("Baetis rhodani", "class,family\nBaetis rhodani,Baetidae\nElmis,Elmidae"),
        ("Baetis rhodani", "n,Art,Genus,Family\n1,Baetis rhodani,,Baetidae"),
        ("BAERHO", "code,latin name,family\nBAERHO,Baetis rhodani (Pictet),Baetidae"),
        ("BAERHO", "species,family,kürzel\nBaetis rhodani,Baetidae,baerho"),
        ("Cloe rhodani", "label,valid name,family\nCloe rhodani,Baetis rhodani,\nBaetis,,Baetidae"),
        (
            "Cloe rhodani",
            "label,accepted name,genus,family\nCloe rhodani,Baetis rhodani,Cloe,Baetidae",
        ),
        (
            "Cloe rhodani",
            "taxonKey\tscientificName\tacceptedScientificName\ttaxonRank\tfamily\tgenus\tspecies\n"
            "1\tCloe rhodani Pictet, 1843\tBaetis rhodani (Pictet, 1843)\tSPECIES\t"
            "Baetidae\tBaetis\tBaetis rhodani",
        ),
        (
            "Baetis rhodani",
            "name,rank,parent\nBaetis rhodani,Species,Baetis\n"
            "Baetis,Genus,Baetidae\nBaetidae,family,",
        ),
        (
            "Baetis rhodani",
            "taxonID,scientificName,taxonRank,parentNameUsageID\n"
            "7,Baetidae,family,7\n8,Baetis,genus,7",
        ),
    ],
)
def test_a_list_in_any_layout_names_and_places_a_class(read, label, text):
    lineage = {"species": "Baetis rhodani", "genus": "Baetis", "family": "Baetidae"}
    assert read(text, label)[label].lineage == lineage


def test_its_labels_column_and_encoding_can_be_named(read):
    text = "class,family,species\nInsecta,Řa,syn01\nInsecta,Řb,SYN03\n"
    taxa = read(text, "syn03", saved_as="cp1250", label_column="species", encoding="cp1250")
    assert [each.name for each in taxa["syn03"].ancestors] == ["Řb", "Insecta"]


@pytest.mark.parametrize(
    "headings", ["PTV,n", "Tolerance score,salinity tolerance", "TolVal,TolVal2", "HBI_tol,id"]
)
def test_the_tolerances_are_found_under_their_usual_headings(read, headings):
    assert read(f"label,{headings}\nBaetis,0,7", "Baetis")["Baetis"].tolerance == 0


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("label,family\nPerla,Perlidae", "none of the names Baetis"),
        (
            "label,family\nBaetis,Baetidae\nBaetis sp.,Perlidae",
            "line 3 gives Baetis sp. the family",
        ),
        ("label,PTV\nBaetis,11", "PTV 11. Give 0 to 10"),
        ("label,NC tolerance,WI tolerance\nBaetis,1,2", "under NC tolerance, WI tolerance"),
        ("label,NonTarget\nBaetis,perhaps", "perhaps under NonTarget"),
    ],
)
def test_a_list_that_is_unclear_is_refused(read, text, phrase):
    with pytest.raises(harness.HarnessError, match=phrase):
        read(text, "Baetis")


def test_missing_names_join_no_classes_and_spellings_do(lab):
    text = "label,family,order\nsyn01,NA,Diptera\nsyn02,NA,Diptera\u200b\nsyn03,F,DIPTERA.\n"
    (lab / "taxonomy.csv").write_text(text, "utf-8")
    tree = class_tree(harness.load_benchmark(lab))
    assert tree.distance("syn01", "syn02") == tree.distance("syn01", "syn03") == 4


def test_ranks_below_a_chosen_label_are_no_contradiction(lab):
    lines = ["path,specimen,species,genus,family"]
    for path in lab.rglob("*.jpg"):
        lines.append(f"{path},{path.parent.name},{path.parent.name},{path.parts[-3]},F")
    (lab / "list.csv").write_text("\n".join(lines), "utf-8")
    tree = class_tree(harness.load_benchmark(lab / "list.csv", label_column="genus"))
    assert (tree.ranks, list(tree.lineages)) == (["family"], ["syn01", "syn02", "syn03"])
