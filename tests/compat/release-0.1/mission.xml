<ReactiveSequence>
  <Condition ID="Clear"/>
  <Sequence>
    <IsNear limit="2.5"/>
    <Beep tones="1;2;3" sum="{sum}"/>
    <Drive name="out" goal="{goal}" stage="{stage}" arrived="{arrived}"/>
    <Pick item="{item}"/>
  </Sequence>
</ReactiveSequence>
