<?xml version="1.0" encoding="UTF-8"?>
<archive xmlns="http://rs.tdwg.org/dwc/text/" metadata="eml.xml">
{% for kind, element, key in [("Event", "core", "id"), ("Occurrence", "extension", "coreid")] %}
  <{{ element }} rowType="http://rs.tdwg.org/dwc/terms/{{ kind }}" encoding="UTF-8" ignoreHeaderLines="1"
      fieldsTerminatedBy="\t" fieldsEnclosedBy="" linesTerminatedBy="\n">
    <files><location>{{ kind | lower }}.txt</location></files>
    <{{ key }} index="0"/>
    {% for term in terms[kind] %}
    <field index="{{ loop.index0 }}" term="{{ 'http://purl.org/dc' if term == 'type' else 'http://rs.tdwg.org/dwc' }}/terms/{{ term }}"/>
    {% endfor %}
  </{{ element }}>
{% endfor %}
</archive>
