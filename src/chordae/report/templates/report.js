"use strict";
{% include "surface.js" %}

{% include "player.js" %}
