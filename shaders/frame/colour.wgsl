{# Pieces that unpacking and packing share. #}

% macro vector(values)
vec3f({% for value in values %}{{ value | number }}, {% endfor %})
{%- endmacro %}

{# Each row becomes a column, so a colour goes on the left of the product. #}
% macro matrix(rows)
mat3x3f({% for row in rows %}{{ vector(row) }}, {% endfor %})
{%- endmacro %}

{# How far a chroma sample lies past the first of its pixels, along one axis. #}
% macro chroma_site(coding, axis)
{{ ((coding.subsampling[axis] - 1) * {"First": 0.0, "Centre": 0.5, "Last": 1.0, "Spread": 0.5}[coding.siting[axis]]) | number }}
{%- endmacro %}
