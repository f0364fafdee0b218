<?xml version="1.0" encoding="UTF-8"?>
{% macro party(role) %}<{{ role }}><organizationName>{{ publisher.organisation or "Not stated" }}</organizationName></{{ role }}>{% endmacro %}
<eml:eml xmlns:eml="https://eml.ecoinformatics.org/eml-2.2.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="https://eml.ecoinformatics.org/eml-2.2.0 https://rs.gbif.org/schema/eml-gbif-profile/1.3/eml.xsd"
    packageId="{{ package }}" system="http://gbif.org" scope="system" xml:lang="en">
  <dataset>
    <title>{{ publisher.title }}</title>
    {{ party("creator") }}
    {{ party("metadataProvider") }}
    <pubDate>{{ today }}</pubDate>
    <abstract><para>Counts of photographed specimens, by sample and taxon. Each record says whether a person named its specimens, or {{ model }}. Where a part of a sample was sorted, the counts are scaled to the whole. Specimens that got no name are not included.</para></abstract>
    {% if licence_address %}
    <intellectualRights><para>This work is licensed under <ulink url="{{ licence_address }}"><citetitle>{{ publisher.licence }}</citetitle></ulink>.</para></intellectualRights>
    {% endif %}
    {{ party("contact") }}
  </dataset>
</eml:eml>
